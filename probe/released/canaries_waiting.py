"""The limits of `probe.canaries.waiting`, which now follow from the pool's timers."""

LOOKS_TO_CONFIRM = 2
STALLED_SECONDS = 20.0
