"""A module of IR as users hold it: built, partitioned, priced and compiled."""
