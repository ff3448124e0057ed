"""Which authorities a client trusts."""

import pytest

from probe.bindings.ce_trust import missing_settings


def test_the_grid_s_authorities_are_found(monkeypatch, tmp_path):
    monkeypatch.setenv("X509_CERT_DIR", str(tmp_path))
    assert missing_settings({})["AUTH_SSL_CLIENT_CADIR"] == str(tmp_path)


@pytest.mark.parametrize(
    "configured",
    [
        {"AUTH_SSL_CLIENT_CAFILE": "/etc/site/ca.pem"},
        {"AUTH_SSL_CLIENT_CADIR": "/etc/site"},
        {"AUTH_SSL_CLIENT_USE_DEFAULT_CAS": False},
    ],
)
def test_a_site_s_own_choice_is_never_widened(configured, monkeypatch, tmp_path):
    monkeypatch.setenv("X509_CERT_DIR", str(tmp_path))
    assert not [knob for knob in missing_settings(configured) if knob.startswith("AUTH_")]
