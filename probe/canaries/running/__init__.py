"""Submit canaries and watch them. Only this package talks to the pool or changes a trial."""
