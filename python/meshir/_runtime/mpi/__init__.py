"""The MPI backend: one rank per device. Importing this starts MPI."""
