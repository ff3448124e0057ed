"""Recognise a pool however it was named."""

import re
from urllib.parse import urlsplit

from probe.pool.survey import Survey

COLLECTOR_PORT = 9618


def named(pool_name: str) -> list[str]:
    """`host:port` for each collector in the value of COLLECTOR_HOST or --pool."""
    return [_endpoint(word) for word in re.split(r"[,\s]+", pool_name.lower()) if word]


def advertised(survey: Survey) -> list[str]:
    """The names in the collectors' own ads, joined into one alias.

    Separate aliases would merge two pools that report to the same view collector.
    """
    own = {
        f"{ad.machine.lower()}:{_endpoint(ad.my_address).rpartition(':')[2]}"
        for ad in survey.of_type("Collector")
    }
    return [" ".join(sorted(own))] if own else []


def _endpoint(address: str) -> str:
    try:
        parts = urlsplit(f"//{address.strip('<>')}")
        return f"{(parts.hostname or '').rstrip('.')}:{parts.port or COLLECTOR_PORT}"
    except ValueError:
        return address


def shortened(alias: str) -> str:
    """`host:port` without the host's domain."""
    host, _, port = alias.rpartition(":")
    return f"{host.split('.')[0]}:{port}"
