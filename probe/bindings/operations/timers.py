"""Read a daemon's numeric settings."""

from contextlib import suppress

from probe.bindings.condor import classad2, htcondor2  # type: ignore[attr-defined]


def remote_numbers(address: str, names: list[str]) -> dict[str, str]:
    """The named settings that are positive numbers. An expression such as "5 * 60" is evaluated."""
    remote = htcondor2.RemoteParam(classad2.ClassAd({"MyAddress": address, "MyType": "Machine"}))
    found = {}
    for name in [name for name in remote if name.upper() in names]:
        with suppress(KeyError, TypeError, ValueError, classad2.ClassAdException):
            value = classad2.ExprTree(str(remote[name])).eval()
            if type(value) in (int, float) and value > 0:
                found[name.upper()] = str(round(value))
    return found
