"""A pool of separate hosts, for whatever crosses hosts."""
