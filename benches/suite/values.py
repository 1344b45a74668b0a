"""Filters, orders and aggregations over a generated catalogue, beside OpenSearch."""

import json
import random
import statistics
import sys
import time
from collections.abc import Iterator
from typing import Any

from suite.client import request, send_all
from suite.markdown import table
from suite.server import Server, serving
from suite.work import Work

DOCUMENTS = 1_000_000
BATCH = 5000
SECONDS_PER_REQUEST = 0.8
TYPES = {
    "name": "text",
    "brand": "keyword",
    "tags": "keyword",
    "price": "double",
    "stock": "integer",
    "added": "date",
}
MATCH = {"match": {"name": "w3 w40"}}
CHEAP = {"range": {"price": {"gte": 20, "lt": 200}}}
BRANDS = {"terms": {"field": "brand", "shard_size": 1000}}
SEARCHES: dict[str, dict[str, Any]] = {
    "words and a range": {"query": {"bool": {"must": MATCH, "filter": CHEAP}}},
    "count of a range": {"query": CHEAP, "size": 0, "track_total_hits": True},
    "all, sorted": {"sort": [{"added": "desc"}]},
    "words, sorted": {"query": MATCH, "sort": [{"price": "asc"}, {"added": "asc"}]},
    "words, two facets": {
        "query": MATCH,
        "aggs": {"a": BRANDS, "b": {"histogram": {"field": "price", "interval": 100}}},
    },
}
AGGREGATIONS: dict[str, dict[str, Any]] = {
    "terms": BRANDS,
    "terms of arrays": {"terms": {"field": "tags"}},
    "terms with avg": {**BRANDS, "aggs": {"b": {"avg": {"field": "price"}}}},
    "date_histogram": {"date_histogram": {"field": "added", "calendar_interval": "month"}},
    "range": {"range": {"field": "price", "ranges": [{"to": 50}, {"from": 50, "to": 500}]}},
    "stats": {"stats": {"field": "price"}},
    "cardinality": {"cardinality": {"field": "stock"}},
}


def bodies() -> dict[str, dict[str, Any]]:
    """The searches, and each aggregation over the half of the documents that are in stock."""
    query = {"range": {"stock": {"gte": 250}}}
    summaries = {
        name: {"query": query, "size": 0, "aggs": {"a": one}} for name, one in AGGREGATIONS.items()
    }
    return SEARCHES | summaries


def bulks() -> Iterator[bytes]:
    draw = random.Random(1).random
    for start in range(0, DOCUMENTS, BATCH):
        lines = []
        for number in range(start, start + BATCH):
            product = {
                "name": " ".join(f"w{int(5000 ** draw())}" for _ in range(4)),
                "brand": f"b{int(1000 ** draw())}",
                "tags": [f"t{int(200 ** draw())}" for _ in range(1 + number % 3)],
                "price": round(1000 ** draw(), 2),
                "stock": int(500 * draw()),
                "added": 1_600_000_000_000 + int(1e11 * draw()),
            }
            lines.append(f'{{"index":{{"_id":"{number}"}}}}\n{json.dumps(product)}\n')
        yield request("POST", "/shop/_bulk", "".join(lines).encode())


def load(server: Server) -> None:
    properties = {name: {"type": kind} for name, kind in TYPES.items()}
    settings = {"number_of_replicas": 0, "refresh_interval": -1, "queries.cache.enabled": False}
    mappings = {"_source": {"enabled": False}, "properties": properties}
    server.connection.call("PUT", "/shop", {"settings": settings, "mappings": mappings})
    send_all(server.port, bulks(), 2)
    server.connection.call("POST", "/shop/_forcemerge?max_num_segments=1")
    server.expect_count("shop", DOCUMENTS)


def milliseconds(server: Server, body: dict[str, Any]) -> float:
    """The median of the later half of the runs, one at a time and without a result cache."""
    prepared = request("POST", "/shop/_search?request_cache=false", json.dumps(body).encode())
    times: list[float] = []
    while sum(times) < SECONDS_PER_REQUEST:
        start = time.perf_counter()
        server.connection.exchange(prepared)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[len(times) // 2 :])


def values_part(work: Work) -> None:
    """filters, orders and aggregations over 1M products, beside OpenSearch"""
    times = {}
    for engine in ["nostos", "opensearch"]:
        with work.scratch() as scratch, serving(work, scratch / "data", engine) as server:
            load(server)
            for stage in ["warming", "timing"]:
                print(f"{stage} {engine}", file=sys.stderr)
                times[engine] = [milliseconds(server, body) for body in bodies().values()]
    rows = (
        [name, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}"]
        for name, ours, theirs in zip(bodies(), times["nostos"], times["opensearch"], strict=True)
    )
    table("Values", ["Request", "Nostos, ms", "OpenSearch, ms", "Ratio"], rows)
