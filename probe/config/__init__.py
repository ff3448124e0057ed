"""What the user asks for: the config file, canary definitions, and the merged request."""

from probe.config.schema import (
    MAX_SECONDS,
    AuditSettings,
    CanarySettings,
    Config,
    Each,
    NodeSettings,
    StateSettings,
    load_config,
)

__all__ = [
    "MAX_SECONDS",
    "AuditSettings",
    "CanarySettings",
    "Config",
    "Each",
    "NodeSettings",
    "StateSettings",
    "load_config",
]
