"""Of `probe.logs.sample`."""

from probe.logs.sample import LoggedAttempt

Attempt = LoggedAttempt
