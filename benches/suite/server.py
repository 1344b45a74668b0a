"""Runs `nostosd` or OpenSearch on loopback, with default settings."""

import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from suite.client import TIMEOUT_SECONDS, Connection
from suite.process import run
from suite.work import BENCHES, Work

INDEX = "corpus"


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[bytes]
    port: int
    connection: Connection

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def memory_bytes(self, measure: str) -> int:
        """A figure of /proc/PID/status, such as `RssAnon`."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return 1024 * int(re.findall(rf"{measure}:\s*(\d+)", status)[0])

    def expect_count(self, index: str, expected: int) -> None:
        # The first connection may have been silent for longer than a server need wait.
        with Connection(self.port) as connection:
            connection.call("POST", f"/{index}/_refresh")
            found = connection.call("GET", f"/{index}/_count")["count"]
        if found != expected:
            sys.exit(f"{index} has {found} documents, not {expected}")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def connect(process: subprocess.Popen[bytes], port: int, log: Path) -> Connection:
    while process.poll() is None:
        try:
            return Connection(port)
        except ConnectionRefusedError:
            time.sleep(0.001)
    sys.exit(f"the server did not start:\n{log.read_text()}")


@contextmanager
def serving(
    work: Work, data: Path, engine: str = "nostos", options: Sequence[str] = ()
) -> Iterator[Server]:
    """Starts a server on the folder `data`, and stops it cleanly at the end."""
    port = free_port()
    commands: dict[str, list[str | Path]] = {
        "nostos": [work.binaries / "nostosd", "--data", data, "--listen", f"127.0.0.1:{port}"],
        "opensearch": [BENCHES / "peers" / "opensearch" / "run", data, str(port)],
    }
    log = data.with_suffix(".log")
    with log.open("wb") as output:
        process = subprocess.Popen([*commands[engine], *options], stdout=output, stderr=output)
    try:
        with connect(process, port, log) as connection:
            yield Server(process, port, connection)
    finally:
        process.terminate()
        try:
            process.wait(TIMEOUT_SECONDS)
        finally:
            process.kill()


@contextmanager
def built(work: Work, corpus: str) -> Iterator[Path]:
    """A data folder whose one index `idxtool build` has just made, with sources."""
    with work.scratch() as scratch:
        run(work.binaries / "idxtool", "build", scratch / "data" / INDEX, work.corpus(corpus))
        yield scratch / "data"
