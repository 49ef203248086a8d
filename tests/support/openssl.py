"""Certificates through the openssl tool, which shares no code with podstage but the library."""

import re
import tempfile
import time
from datetime import datetime, timezone
from ipaddress import ip_address
from pathlib import Path

from support.system import run

DAY = 86400
SIGNER_CONFIG = """
[ca]
default_ca = signer
[signer]
database = {folder}/index
new_certs_dir = {folder}
rand_serial = yes
default_md = sha256
policy = policy
x509_extensions = leaf
[policy]
organizationName = optional
commonName = supplied
[leaf]
keyUsage = critical,digitalSignature,keyEncipherment
extendedKeyUsage = {usage}
authorityKeyIdentifier = keyid
{names}
"""


def files(stem):
    return Path(f"{stem}.crt"), Path(f"{stem}.key")


def make_key(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    run("openssl", "ecparam", "-genkey", "-name", "prime256v1", "-noout", "-out", path)


def make_authority(stem, name, signer=None):
    """A root, or with `signer` an intermediate followed by that root."""
    certificate, key = files(stem)
    make_key(key)
    above = ("-CA", f"{signer}.crt", "-CAkey", f"{signer}.key") if signer else ("-set_serial", 0)
    own = run("openssl", "req", "-x509", "-key", key, "-subj", f"/CN={name}", "-days", 3650, *above).stdout
    certificate.write_text(own + (files(signer)[0].read_text() if signer else ""))


def alternative_name(name):
    try:
        return f"IP:{ip_address(name)}"
    except ValueError:
        return f"DNS:{name}"


def sign(stem, authority, subject, usage="clientAuth", names=(), lifetime=365 * DAY):
    """Write the leaf, then its CA, as RKE2 does. A key that exists is kept."""
    (certificate, key), (ca_certificate, ca_key) = files(stem), files(authority)
    if not key.exists():
        make_key(key)
    start, end = (time.strftime("%Y%m%d%H%M%SZ", time.gmtime(time.time() + offset)) for offset in (-DAY, lifetime))
    listed = "subjectAltName = " + ",".join(map(alternative_name, names)) if names else ""
    with tempfile.TemporaryDirectory() as folder:
        config, request = Path(folder, "config"), Path(folder, "request")
        Path(folder, "index").touch()
        config.write_text(SIGNER_CONFIG.format(folder=folder, usage=usage, names=listed))
        run("openssl", "req", "-new", "-key", key, "-subj", subject, "-out", request)
        signer = ("-config", config, "-cert", ca_certificate, "-keyfile", ca_key)
        leaf = run("openssl", "ca", "-batch", "-notext", *signer, "-in", request, "-startdate", start, "-enddate", end)
    certificate.write_text(leaf.stdout + ca_certificate.read_text())


def describe(certificate):
    """The subject as in sign(), the usage, the set of names, and the days that are left."""
    parts = ("-subject", "-nameopt", "compat", "-enddate", "-ext", "subjectAltName,extendedKeyUsage")
    text = run("openssl", "x509", "-in", certificate, "-noout", *parts).stdout
    end = datetime.strptime(re.search("notAfter=(.*) GMT", text)[1], "%b %d %H:%M:%S %Y").replace(tzinfo=timezone.utc)
    addresses = {str(ip_address(one)) for one in re.findall(r"IP Address:([\w:.]+)", text)}
    return {
        "subject": re.search("subject=(.*)", text)[1],
        "usage": ",".join(f"{side.lower()}Auth" for side in re.findall(r"TLS Web (\w+) Authentication", text)),
        "names": set(re.findall(r"DNS:([^,\s]+)", text)) | addresses,
        "days": round((end.timestamp() - time.time()) / DAY),
    }


def is_signed_by(certificate, authority):
    return (
        run("openssl", "verify", "-CAfile", authority, "-untrusted", certificate, certificate, status=None).returncode
        == 0
    )


def is_pair(stem):
    certificate, key = files(stem)
    public_key = run("openssl", "x509", "-in", certificate, "-noout", "-pubkey").stdout
    return public_key == run("openssl", "pkey", "-in", key, "-pubout").stdout
