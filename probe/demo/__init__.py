"""A private pool of real daemons on loopback, for `demo`, `benchmark` and the tests."""
