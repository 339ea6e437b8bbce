"""Reads, builds and checks the IR."""
