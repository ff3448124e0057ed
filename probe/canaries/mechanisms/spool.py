"""Spooled submission and retrieval."""

from probe.canaries.mechanisms.base import Mechanism


class Spool(Mechanism):
    feature = "spooling"
    in_queue = "StageInStart isnt undefined"
    spools = True
    slow = True
