"""The ways to write a program: each calls `_ops`, and builds no IR itself."""
