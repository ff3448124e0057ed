"""Name the cause behind a failure. `probe.collect` does the reading; only `outages` calls it from here."""
