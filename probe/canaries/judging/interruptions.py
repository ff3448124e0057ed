"""How often a canary is sent again after a disruption has cut it short."""

MAX_INTERRUPTIONS = 3
