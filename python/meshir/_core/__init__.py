"""Errors, meshes, types and trees. Nothing here knows the IR."""
