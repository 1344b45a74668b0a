"""The requests of the benchmarks that use HTTP."""

import itertools
import json
import random
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar
from urllib.parse import quote

from race import read_queries
from suite.client import request
from suite.server import INDEX
from suite.work import Work

T = TypeVar("T")
# An id, and the line of the corpus that has it.
Document = tuple[str, bytes]

BULK_DOCUMENTS = 5000
BULK_CONNECTIONS = 4


def documents(work: Work, corpus: str, most: int | None = None) -> list[Document]:
    with work.corpus(corpus).open("rb") as lines:
        return [(json.loads(line)["id"], line) for line in itertools.islice(lines, most)]


def shuffled(items: list[T], seed: int = 0) -> list[T]:
    return random.Random(seed).sample(items, len(items))


def bulks(batch: list[Document], size: int = BULK_DOCUMENTS, index: str = INDEX) -> list[bytes]:
    """Bulk requests that put each document, or delete it if its line is empty."""
    items = [
        b'{"%s":{"_id":%s}}\n%s' % (b"index" if line else b"delete", json.dumps(key).encode(), line)
        for key, line in batch
    ]
    bodies = (b"".join(items[start : start + size]) for start in range(0, len(items), size))
    return [request("POST", f"/{index}/_bulk", body) for body in bodies]


def searches(work: Work) -> list[bytes]:
    """The corpus's own queries, each for the top ten with their sources."""
    queries = read_queries(work.corpus("queries"))
    return [request("GET", f"/{INDEX}/_search?q={quote(text)}") for text, _ in shuffled(queries)]


def repeated_for(seconds: float, items: Iterable[T]) -> Iterator[T]:
    deadline = time.perf_counter() + seconds
    return itertools.takewhile(lambda _: time.perf_counter() < deadline, itertools.cycle(items))
