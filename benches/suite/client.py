"""An HTTP client that leaves the processor to the server: its requests are bytes made ahead."""

import json
import re
import selectors
import socket
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any, Self

CONTENT_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)
TIMEOUT_SECONDS = 120


def request(method: str, path: str, body: bytes = b"") -> bytes:
    kind = "x-ndjson" if "/_bulk" in path else "json"
    headers = f"Host: 127.0.0.1\r\nContent-Type: application/{kind}\r\nContent-Length: {len(body)}"
    return f"{method} {path} HTTP/1.1\r\n{headers}\r\n\r\n".encode() + body


class Connection:
    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port), TIMEOUT_SECONDS)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.close()

    def read(self) -> bytes:
        return self.socket.recv(1 << 16) or sys.exit("the server closed the connection")

    def receive(self) -> bytearray:
        """The body of the next reply. A failure, also of one item of a bulk, ends the run."""
        start = self.read()
        while b"\r\n\r\n" not in start:
            start += self.read()
        head, _, rest = start.partition(b"\r\n\r\n")
        length = CONTENT_LENGTH.search(head) or sys.exit(f"a reply has no length: {head!r}")
        body = bytearray(rest)
        while len(body) < int(length[1]):
            body += self.read()
        if not head.startswith(b"HTTP/1.1 2") or b'"errors":true' in body[:64] + body[-64:]:
            sys.exit(f"a request failed: {head!r} {bytes(body[:1000])!r}")
        return body

    def exchange(self, prepared: bytes) -> bytearray:
        self.socket.sendall(prepared)
        return self.receive()

    def call(self, method: str, path: str, body: object = None) -> dict[str, Any]:
        encoded = b"" if body is None else json.dumps(body).encode()
        return dict(json.loads(self.exchange(request(method, path, encoded))))


def send_all(port: int, requests: Iterable[bytes], connections: int) -> int:
    """Sends `requests`, each connection waiting for one reply at a time, and returns how many."""
    unsent, answered = iter(requests), 0
    with ExitStack() as stack, selectors.DefaultSelector() as selector:
        for _, prepared in zip(range(connections), unsent, strict=False):
            connection = stack.enter_context(Connection(port))
            selector.register(connection.socket, selectors.EVENT_READ, connection)
            connection.socket.sendall(prepared)
        while selector.get_map():
            for key, _events in selector.select(TIMEOUT_SECONDS) or sys.exit("no reply comes"):
                key.data.receive()
                answered += 1
                if following := next(unsent, None):
                    key.data.socket.sendall(following)
                else:
                    selector.unregister(key.fileobj)
    return answered
