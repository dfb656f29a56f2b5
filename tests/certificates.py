"""Certificates such as users bring, made by the openssl program."""

import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Identity:
    cert: Path
    key: Path


def make_identity(folder, name, *, host=None, signer=None):
    """Without a signer, it signs itself and can sign others."""
    made = Identity(folder / f"{name}.pem", folder / f"{name}.key")
    command = ["openssl", "req", "-x509", "-noenc", "-days", "2", "-subj", f"/CN={name}"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-out", made.cert, "-keyout", made.key]
    if host:
        command += ["-addext", f"subjectAltName=DNS:{host}"]
    if signer:
        command += [
            "-CA",
            signer.cert,
            "-CAkey",
            signer.key,
            "-addext",
            "basicConstraints=CA:FALSE",
        ]
    subprocess.run(command, check=True, capture_output=True)
    return made
