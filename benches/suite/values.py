"""Searches and aggregations over a catalogue, through HTTP and beside OpenSearch."""

import json
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from suite import shop
from suite.client import Connection, request, send_all
from suite.markdown import megabytes, table
from suite.process import run
from suite.server import INDEX, Server, serving
from suite.shop import Json
from suite.work import BENCHES, Work
from suite.workload import bulks, documents

SEARCH = f"/{INDEX}/_search?request_cache=false"
CONNECTIONS = 8
# For each kind of search. The JVM compiles while it warms up.
WARM_SECONDS = {"nostos": 1, "opensearch": 8}
TIMED_SECONDS = 5
AGGREGATION_SECONDS = 1.5
CHECKED_SEARCHES = 20


@dataclass(frozen=True)
class Figures:
    # Searches a second, and their 99th percentile in milliseconds.
    searches: dict[str, tuple[float, float]]
    totals: dict[str, list[Json]]
    aggregation_ms: dict[str, float]


def opensearch_data(work: Work) -> Path:
    """OpenSearch's data folder, with the products in one segment. It is loaded once."""
    path = work.folder / "indexes" / "opensearch-shop"
    if path.exists():
        return path
    products = documents(work, shop.products(work).stem)
    settings = {"number_of_replicas": 0, "refresh_interval": -1, "queries.cache.enabled": False}
    with work.scratch() as scratch:
        with serving(work, scratch / "data", "opensearch") as server:
            call = server.connection.call
            call("PUT", f"/{INDEX}", {"settings": settings, "mappings": shop.MAPPINGS})
            send_all(server.port, bulks(products), 2)
            server.connection.socket.settimeout(None)
            call("POST", f"/{INDEX}/_forcemerge?max_num_segments=1")
            server.expect_count(INDEX, len(products))
            call("POST", f"/{INDEX}/_flush")
        path.parent.mkdir(exist_ok=True)
        return (scratch / "data").rename(path)


def wrk(server: Server, bodies: Path, seconds: int) -> tuple[float, float]:
    options = ["-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout=60s"]
    script, url = BENCHES / "suite" / "wrk.lua", f"http://127.0.0.1:{server.port}{SEARCH}"
    output = subprocess.check_output(["wrk", *options, f"-s{script}", url, "--", str(bodies)])
    rate, tail_us, failures = map(float, output.splitlines()[-1].split())
    if failures or not rate:
        sys.exit(f"the {bodies.name} searches failed:\n{output.decode()}")
    return rate, tail_us / 1000


def aggregation_ms(connection: Connection, aggregation: Json) -> float:
    """Over half of the products, one request at a time: the median of the later half of runs."""
    body = {"query": {"range": {"stock": {"gte": 250}}}, "size": 0, "aggs": {"a": aggregation}}
    prepared = request("POST", SEARCH, json.dumps(body).encode())
    times: list[float] = []
    while sum(times) < AGGREGATION_SECONDS:
        start = time.perf_counter()
        connection.exchange(prepared)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[len(times) // 2 :])


def measure(work: Work, server: Server, engine: str) -> Figures:
    print(f"measuring {engine}", file=sys.stderr)
    server.expect_count(INDEX, work.count("shop"))
    kinds, call = shop.searches(work), server.connection.call
    totals = {
        kind: [call("POST", SEARCH, body)["hits"]["total"] for body in bodies[:CHECKED_SEARCHES]]
        for kind, bodies in kinds.items()
    }
    with work.scratch() as scratch:
        for kind, bodies in kinds.items():
            (scratch / kind).write_text("\n".join(map(json.dumps, bodies)))
            wrk(server, scratch / kind, WARM_SECONDS[engine])
        searches = {kind: wrk(server, scratch / kind, TIMED_SECONDS) for kind in kinds}
    # Meanwhile the first connection has been silent for longer than a server need wait.
    with Connection(server.port) as connection:
        times = {name: aggregation_ms(connection, one) for name, one in shop.AGGREGATIONS.items()}
    return Figures(searches, totals, times)


def resident(moment: str, server: Server) -> list[str]:
    time.sleep(2)
    return [moment, *(megabytes(server.memory_bytes(part)) for part in ["VmRSS", "RssAnon"])]


def print_figures(ours: Figures, theirs: Figures) -> None:
    rows = []
    for kind, (rate, tail) in ours.searches.items():
        their_rate, their_tail = theirs.searches[kind]
        same = sum(a == b for a, b in zip(ours.totals[kind], theirs.totals[kind], strict=True))
        rates = [f"{rate:,.0f}", f"{their_rate:,.0f}", f"{rate / their_rate:.1f}"]
        tails = [f"{tail:.1f}", f"{their_tail:.1f}"]
        rows.append([kind, *rates, *tails, f"{same} of {CHECKED_SEARCHES}"])
    header = ["Nostos, a second", "OpenSearch", "Ratio", "Nostos, p99 ms", "OpenSearch"]
    table("Searches", ["Kind", *header, "Equal totals"], rows)
    rows = []
    for name, ms in ours.aggregation_ms.items():
        their_ms = theirs.aggregation_ms[name]
        rows.append([name, f"{ms:.2f}", f"{their_ms:.2f}", f"{their_ms / ms:.1f}"])
    table("Aggregations", ["Kind", "Nostos, ms", "OpenSearch, ms", "Ratio"], rows)


def values_part(work: Work) -> None:
    """searches by wrk and aggregations over 1M products, beside OpenSearch; memory when idle"""
    products, their_data = shop.products(work), opensearch_data(work)
    with work.scratch() as scratch:
        data, mapping = scratch / "data", scratch / "mapping.json"
        with serving(work, scratch / "empty") as server:
            memory = [resident("Nostos, with no index", server)]
        mapping.write_text(json.dumps({"mappings": shop.MAPPINGS}))
        run(work.binaries / "idxtool", "build", data / INDEX, products, "--mapping", mapping)
        with serving(work, data) as server:
            server.connection.call("GET", f"/{INDEX}/_count")
            memory.append(resident("Nostos, with the products open", server))
            ours = measure(work, server, "nostos")
            memory.append(resident("Nostos, after the searches", server))
    with serving(work, their_data, "opensearch") as server:
        server.connection.call("GET", f"/_cluster/health/{INDEX}?wait_for_status=green")
        theirs = measure(work, server, "opensearch")
        memory.append(resident("OpenSearch, after the searches", server))
    print_figures(ours, theirs)
    table("Memory when idle", ["Server", "Resident", "Without mapped files"], memory)
