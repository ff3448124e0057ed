"""Which canaries go where."""
