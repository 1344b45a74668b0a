"""Starts real daemons. The variable NOSTOSD names the program."""

import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass
class Daemon:
    url: str
    key: str = ""
    certificate: str = ""


@contextmanager
def serve(folder: Path, **settings: str) -> Iterator[Daemon]:
    """Runs a daemon on a port of its own, with its flags given as variables."""
    settings |= {"data": str(folder / "data"), "listen": "127.0.0.1:0", "log_format": "json"}
    variables = {f"NOSTOS_{name.upper()}": value for name, value in settings.items()}
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [os.environ["NOSTOSD"]], env=variables, stdout=pipe, stderr=pipe, text=True
    ) as process:
        try:
            assert process.stdout and process.stderr
            messages = (json.loads(line)["message"] for line in process.stderr)
            url = next(text for text in messages if text.startswith("listening on ")).split()[-1]
            key = process.stdout.readline().split()[-1] if "require_keys" in settings else ""
            yield Daemon(url, key, settings.get("tls_cert", ""))
        finally:
            process.kill()


@pytest.fixture
def daemon(tmp_path: Path) -> Iterator[Daemon]:
    with serve(tmp_path, snapshot_dir=str(tmp_path / "snapshots")) as running:
        yield running


@pytest.fixture
def guarded(tmp_path: Path) -> Iterator[Daemon]:
    """A daemon with TLS and keys."""
    certificate, key = str(tmp_path / "cert.pem"), str(tmp_path / "key.pem")
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=nostos"
        " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
    )
    subprocess.run([*command.split(), "-out", certificate, "-keyout", key], check=True)
    with serve(tmp_path, require_keys="true", tls_cert=certificate, tls_key=key) as running:
        yield running
