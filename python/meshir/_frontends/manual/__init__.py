"""Code that is written per device over some axes of the mesh."""
