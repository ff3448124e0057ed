"""Names of `probe.survey` that nothing here uses."""

UPDATE_SECONDS = 330
