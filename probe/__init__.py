"""A health probe for HTCondor pools."""

from probe import released

__version__ = "0.2.0"

released.install()
