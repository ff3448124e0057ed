"""Whether this machine and account are set up to probe a pool: a checklist, each failure with its fix."""
