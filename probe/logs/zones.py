"""The names that `%Z` gives time zones."""

import time

# By hours east of UTC. Some names stand for several zones, of which the first is taken where one is needed.
_NAMES = {
    0: "UTC GMT WET", -8: "PST AKDT", -7: "PDT MST", -6: "MDT CST", -5: "CDT EST COT PET", -4: "EDT AST CLT",
    -3: "ADT BRT ART CLST", -3.5: "NST", -2.5: "NDT", -9: "AKST HDT", -10: "HST", 5.5: "IST",
    1: "CET MET MEZ BST WEST WAT IST", 2: "CEST MEST MESZ EET SAST CAT IST", 3: "EEST MSK EAT IDT", 5: "PKT",
    7: "WIB ICT", 8: "CST HKT SGT AWST", 9: "JST KST", 9.5: "ACST", 10: "AEST", 10.5: "ACDT", 11: "AEDT",
    12: "NZST", 13: "NZDT",
}  # fmt: skip
_KNOWN = {name for names in _NAMES.values() for name in names.split()}
ZONE = rf"Z\b|(?: (?:UTC|GMT)| ?)[+-]\d\d(?::?\d\d|(?= |$))| (?:{'|'.join(sorted(_KNOWN))})\b"


def offsets_of(zone: str) -> list[int]:
    """The seconds east of UTC that a match of ZONE can mean."""
    zone = zone.strip()
    if digits := "".join(filter(str.isdigit, zone)):
        return [(int(digits[:2]) * 3600 + int(digits[2:] or 0) * 60) * (-1 if "-" in zone else 1)]
    if zone in time.tzname:  # this machine's own meaning of the name
        return [-time.timezone if zone == time.tzname[0] else -time.altzone]
    return [int(hours * 3600) for hours, names in _NAMES.items() if zone in names.split()] or [0]
