"""Pure functions that say what a canary's events, ad and files mean."""
