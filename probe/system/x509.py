"""The X.509 credential that the proxy canary delegates."""

import datetime

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa


def throwaway_proxy(seconds: float) -> bytes:
    """A self-signed certificate and its key. Nothing trusts it, and delegation needs no trust."""
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "htcondor-probe canary")])
    now = datetime.datetime.now(datetime.timezone.utc)
    certificate = (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - datetime.timedelta(minutes=10))
        .not_valid_after(now + datetime.timedelta(hours=12, seconds=seconds))
        .sign(key, hashes.SHA256())
    )
    return certificate.public_bytes(serialization.Encoding.PEM) + key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )


def signature_line(proxy: bytes) -> str:
    """A line of the certificate's signature, which a delegated copy carries in its chain."""
    certificate = x509.load_pem_x509_certificate(proxy)
    if hasattr(certificate, "not_valid_after_utc"):
        expiry = certificate.not_valid_after_utc
    else:  # cryptography before 42
        expiry = certificate.not_valid_after.replace(tzinfo=datetime.timezone.utc)
    if expiry < datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(minutes=5):
        raise ValueError(f"it expires at {expiry:%Y-%m-%d %H:%M} UTC")
    return certificate.public_bytes(serialization.Encoding.PEM).decode().splitlines()[-3]
