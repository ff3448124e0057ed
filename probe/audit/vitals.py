"""To be deleted once table.py imports host_health.py."""

from probe.audit.host_health import expiring_credentials, full_disks, skewed_clocks

__all__ = ["expiring_credentials", "full_disks", "skewed_clocks"]
