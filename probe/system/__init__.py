"""The operating system: accounts, files and processes."""
