"""Canary definitions and their payload, installed as probe.jobs."""
