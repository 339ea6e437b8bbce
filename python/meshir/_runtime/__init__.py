"""Arrays on devices, and the compiled programs that run on them."""
