"""One live run, and its verdict."""

from probe.check.run import Checked, Clock, run_check

__all__ = ["Checked", "Clock", "run_check"]
