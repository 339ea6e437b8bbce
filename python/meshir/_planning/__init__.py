"""Describes machines, and chooses a mesh for a function."""
