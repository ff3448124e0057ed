"""Comparing a run with a baseline: what worked before and does not now?"""

from probe.upgrade.verdict import compare_runs

__all__ = ["compare_runs"]
