"""Plan, submit, follow and judge canary jobs."""
