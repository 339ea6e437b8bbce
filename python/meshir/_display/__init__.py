"""Reports and pictures, for terminals and notebooks."""
