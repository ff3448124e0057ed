"""To be deleted once run.py no longer calls it."""


def daemons_that_return(*_: object) -> frozenset[tuple[str, str]]:
    return frozenset()
