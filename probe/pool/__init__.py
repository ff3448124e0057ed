"""The pool as its collector shows it, and the way to its schedds."""
