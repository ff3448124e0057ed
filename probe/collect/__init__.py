"""Evidence from a live job or daemon: ads, histories and logs."""
