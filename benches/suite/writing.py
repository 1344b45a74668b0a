"""How fast durable writes go in over HTTP, and what they leave behind."""

import time
from urllib.parse import quote

from suite import markdown
from suite.client import request, send_all
from suite.markdown import megabytes
from suite.server import INDEX, Server, built, serving
from suite.work import Work, folder_bytes
from suite.workload import BULK_CONNECTIONS, bulks, documents, repeated_for, shuffled

DEFINITION = {
    "settings": {"number_of_shards": 1, "number_of_replicas": 0},
    "mappings": {"properties": {"id": {"type": "keyword"}, "text": {"type": "text"}}},
}
WARMUP_DOCUMENTS = 200_000
WRITER_SECONDS = 5
REWRITES = 10


def warm_up(server: Server, requests: list[bytes]) -> None:
    """Loads an index and drops it, for the sake of Java's compiler."""
    server.connection.call("GET", "/_cluster/health?wait_for_status=green")
    server.connection.call("PUT", "/warmup", DEFINITION)
    send_all(server.port, requests, BULK_CONNECTIONS)
    server.connection.call("DELETE", "/warmup")


def bulk_part(work: Work) -> None:
    """durable `_bulk` of plain, beside OpenSearch"""
    corpus = documents(work, "plain")
    requests, results, rates = bulks(corpus), {}, {}
    for engine in ("nostos", "opensearch"):
        with work.scratch() as scratch, serving(work, scratch / "data", engine) as server:
            if engine == "opensearch":
                warm_up(server, bulks(corpus[:WARMUP_DOCUMENTS], index="warmup"))
            server.connection.call("PUT", f"/{INDEX}", DEFINITION)
            start, theirs, mine = time.perf_counter(), server.cpu_seconds(), time.process_time()
            send_all(server.port, requests, BULK_CONNECTIONS)
            server.expect_count(INDEX, len(corpus))
            rates[engine] = len(corpus) / (time.perf_counter() - start)
            results[engine] = {
                "Documents a second, until all are searchable": f"{rates[engine]:,.0f}",
                "The server's CPU time": f"{server.cpu_seconds() - theirs:.1f} s",
                "The client's CPU time": f"{time.process_time() - mine:.1f} s",
                "Peak resident memory": megabytes(server.memory_bytes("VmHWM")),
            }
    results["nostos"]["nostos / opensearch"] = f"{rates['nostos'] / rates['opensearch']:.2f}x"
    markdown.columns("Durable bulk loading", f"plain, {BULK_CONNECTIONS} connections", results)


def writers_part(work: Work) -> None:
    """durable single-document writes from 1 and from 64 connections"""
    requests = [
        request("PUT", f"/{INDEX}/_doc/{quote(key, safe='')}", line)
        for key, line in documents(work, "plain", 200_000)
    ]
    rates = {}
    for writers in (1, 64):
        with work.scratch() as scratch, serving(work, scratch / "data") as server:
            server.connection.call("PUT", f"/{INDEX}", DEFINITION)
            start = time.perf_counter()
            written = send_all(server.port, repeated_for(WRITER_SECONDS, requests), writers)
            rates[writers] = written / (time.perf_counter() - start)
            server.expect_count(INDEX, min(written, len(requests)))
    rows = ([str(n), f"{rate:,.0f}", f"{rate / rates[1]:.1f}x"] for n, rate in rates.items())
    markdown.table("Single writes", ["Writers", "Documents a second", "Against one"], rows)


def wait_until_idle(server: Server) -> None:
    """Returns once a whole second has cost the server next to no CPU time."""
    before = -1.0
    while (now := server.cpu_seconds()) - before > 0.02:
        before = now
        time.sleep(1)


def churn_part(work: Work) -> None:
    """disk and memory while every document of plain is rewritten ten times, in random order"""
    with built(work, "plain") as data, serving(work, data) as server:
        fresh, corpus = folder_bytes(data), shuffled(documents(work, "plain"))

        def row(label: str) -> list[str]:
            disk, memory = folder_bytes(data), server.memory_bytes("RssAnon")
            return [label, megabytes(disk), f"{disk / fresh:.2f}x", megabytes(memory)]

        requests, rows = bulks(corpus), [row("the build")]
        for number in range(1, REWRITES + 1):
            send_all(server.port, shuffled(requests, number), BULK_CONNECTIONS)
            rows.append(row(f"rewrite {number}"))
        server.expect_count(INDEX, len(corpus))
        wait_until_idle(server)
        rows.append(row("the last merge"))
    header = ["After", "Disk", "Against the build", "Resident memory, without mapped files"]
    markdown.table("Rewriting every document of plain", header, rows)
