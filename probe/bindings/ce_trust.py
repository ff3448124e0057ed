"""Settings that let a machine with no HTCondor configuration verify a compute element's certificate."""

import os
from collections.abc import Mapping

GRID_AUTHORITIES = "/etc/grid-security/certificates"
# The OpenSSL in PyPI's bindings looks for the system's bundle only where Red Hat keeps it.
DEBIAN_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"


def missing_settings(configured: Mapping[str, object]) -> dict[str, str]:
    """What to add to HTCondor's configuration. A site's own choice of authorities is left alone."""
    # Only daemons use this cache. A client that cannot create it would mention that in every error.
    settings = {"SEC_SCITOKENS_CACHE": ""}
    chosen = configured.get("AUTH_SSL_CLIENT_CAFILE") or configured.get("AUTH_SSL_CLIENT_CADIR")
    if chosen or str(configured.get("AUTH_SSL_CLIENT_USE_DEFAULT_CAS", True)).lower() != "true":
        return settings
    if os.access(DEBIAN_BUNDLE, os.R_OK) and "SSL_CERT_FILE" not in os.environ:
        settings["AUTH_SSL_CLIENT_CAFILE"] = DEBIAN_BUNDLE
    if os.path.isdir(directory := os.environ.get("X509_CERT_DIR") or GRID_AUTHORITIES):
        settings["AUTH_SSL_CLIENT_CADIR"] = directory
    return settings
