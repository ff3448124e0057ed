"""Self-signed certificates, above all the credential that the proxy canary delegates."""

from collections.abc import Sequence
from datetime import datetime, timedelta, timezone

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat


def new_key() -> rsa.RSAPrivateKey:
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def self_signed(common_name: str, life: timedelta, host_names: Sequence[str] = ()) -> tuple[bytes, bytes]:
    """A certificate and its new key, both as PEM."""
    key, now = new_key(), datetime.now(timezone.utc)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, common_name)])
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), x509.random_serial_number(), now - timedelta(minutes=10), now + life
    )
    if host_names:
        builder = builder.add_extension(
            x509.SubjectAlternativeName(map(x509.DNSName, host_names)), critical=False
        )
    private = key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption())
    return builder.sign(key, hashes.SHA256()).public_bytes(Encoding.PEM), private


def throwaway_proxy(seconds: float) -> bytes:
    """A self-signed certificate and its key. Nothing trusts it, and delegation needs no trust."""
    return b"".join(self_signed("htcondor-probe canary", timedelta(hours=12, seconds=seconds)))


def signature_line(proxy: bytes) -> str:
    """A PEM line of the signature, by which a job can recognise a delegated copy.

    Raises ValueError if the proxy is invalid or about to expire.
    """
    certificate = x509.load_pem_x509_certificate(proxy)
    if hasattr(certificate, "not_valid_after_utc"):
        expiry = certificate.not_valid_after_utc
    else:  # cryptography before 42
        expiry = certificate.not_valid_after.replace(tzinfo=timezone.utc)
    if expiry < datetime.now(timezone.utc) + timedelta(minutes=5):
        raise ValueError(f"it expires at {expiry:%Y-%m-%d %H:%M} UTC")
    return certificate.public_bytes(Encoding.PEM).decode().splitlines()[-3]
