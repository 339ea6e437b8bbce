"""Typed tensor ops, and the trace that records them."""
