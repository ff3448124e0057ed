"""A health probe for HTCondor pools."""

from probe import released

__version__ = "0.3.0"

released.install()
