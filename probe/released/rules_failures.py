"""Of `probe.rules.failures`."""

from probe.rules.failures import LoggedFailure

Failure = LoggedFailure
