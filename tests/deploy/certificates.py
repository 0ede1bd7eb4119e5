"""Certificates for a name, from an authority that is made for the test."""

from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

_PEM = serialization.Encoding.PEM
_AUTHORITY_KEY, _KEY = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))


def write_certificate(folder, name, days_old=1, days_left=89):
    """As `site.pem` and `site.key`, beside the authority's `ca.pem`, which is always the same."""
    signs = x509.KeyUsage(*[False] * 5, True, *[False] * 3)
    authority = _signed("ca", _AUTHORITY_KEY, 999, 999, x509.BasicConstraints(True, None), signs)
    site = _signed(
        name, _KEY, days_old, days_left, x509.SubjectAlternativeName([x509.DNSName(name)])
    )
    plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    (folder / "ca.pem").write_bytes(authority)
    (folder / "site.pem").write_bytes(site)
    (folder / "site.key").write_bytes(_KEY.private_bytes(_PEM, *plain))


def _signed(name, key, days_old, days_left, *extensions):
    now = datetime.now(UTC)
    draft = x509.CertificateBuilder(
        issuer_name=x509.Name.from_rfc4514_string("CN=ca"),
        subject_name=x509.Name.from_rfc4514_string(f"CN={name}"),
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - timedelta(days=days_old),
        not_valid_after=now + timedelta(days=days_left),
    )
    for extension in extensions:
        draft = draft.add_extension(
            extension, critical=isinstance(extension, x509.BasicConstraints)
        )
    for identifier in (
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(_AUTHORITY_KEY.public_key()),
    ):
        draft = draft.add_extension(identifier, critical=False)
    return draft.sign(_AUTHORITY_KEY, hashes.SHA256()).public_bytes(_PEM)
