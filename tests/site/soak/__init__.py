"""A long run on the multi-host site, outside CI: `python -m tests.site.soak --help`."""
