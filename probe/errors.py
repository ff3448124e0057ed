class ProbeError(Exception):
    """The probe's own trouble: usage, configuration or input. Shown as one line, with exit code 3."""
