"""What a cluster costs, with all of its nodes on this machine."""

import re
import signal
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from suite import markdown
from suite.client import Connection, request, send_all
from suite.server import INDEX, Server, free_port, serving
from suite.work import Work
from suite.workload import BULK_CONNECTIONS, bulks, documents, searches
from suite.writing import DEFINITION, WARMUP_DOCUMENTS, wait_until_idle

BULK_DOCUMENTS = 500_000
SEARCH_DOCUMENTS = 200_000
IDLE_GROUPS = 300
IDLE_SECONDS = 10
FAILOVERS = 8


@dataclass(frozen=True)
class Cluster:
    nodes: list[Server]

    def call(self, method: str, path: str, body: object = None) -> dict[str, Any]:
        with Connection(self.nodes[0].port) as connection:
            return connection.call(method, path, body)

    def await_green(self) -> None:
        wanted = f"wait_for_status=green&wait_for_nodes={len(self.nodes)}"
        self.call("GET", f"/_cluster/health?{wanted}&timeout=100s")

    def create(self, shards: int, replicas: int, index: str = INDEX) -> None:
        settings = {"number_of_shards": shards, "number_of_replicas": replicas}
        self.call("PUT", f"/{index}", DEFINITION | {"settings": settings})
        self.await_green()

    def cpu_seconds(self) -> list[float]:
        return [node.cpu_seconds() for node in self.nodes]

    def peer_bytes(self) -> int:
        total = 0
        for node in self.nodes:
            with Connection(node.port) as connection:
                page = connection.exchange(request("GET", "/metrics"))
            total += sum(map(int, re.findall(rb"nostos_peer_bytes_total{.*} (\d+)", page)))
        return total


def peer_options(engine: str, ports: list[int], node: int) -> list[str]:
    addresses = [f"127.0.0.1:{port}" for port in ports]
    if engine == "opensearch":
        return [str(ports[node]), ",".join(addresses)]
    return ["--peer-listen", addresses[node], *(["--join", addresses[0]] if node else [])]


@contextmanager
def clustered(work: Work, size: int, engine: str = "nostos") -> Iterator[Cluster]:
    """A cluster of so many nodes or, for 0, a lone node."""
    ports = [free_port() for _ in range(size)]
    options = [peer_options(engine, ports, node) for node in range(size)] or [[]]
    with work.scratch() as scratch, ExitStack() as stack:
        started = (serving(work, scratch / str(n), engine, it) for n, it in enumerate(options))
        cluster = Cluster([stack.enter_context(node) for node in started])
        cluster.await_green()
        yield cluster


def copies_part(work: Work) -> None:
    """bulk loading with three copies, beside one node and three of OpenSearch"""
    corpus = documents(work, "plain", BULK_DOCUMENTS)
    requests, figures = bulks(corpus), {}
    for label, size, engine in [
        ("a lone node", 0, "nostos"),
        ("three nodes", 3, "nostos"),
        ("three of OpenSearch", 3, "opensearch"),
    ]:
        with clustered(work, size, engine) as cluster:
            port = cluster.nodes[0].port
            if engine == "opensearch":
                cluster.create(1, 2, "warmup")
                send_all(port, bulks(corpus[:WARMUP_DOCUMENTS], index="warmup"), BULK_CONNECTIONS)
                cluster.call("DELETE", "/warmup")
            cluster.create(1, 2)
            start, before = time.perf_counter(), sum(cluster.cpu_seconds())
            send_all(port, requests, BULK_CONNECTIONS)
            for node in cluster.nodes:
                node.expect_count(INDEX, len(corpus))
            rate = len(corpus) / (time.perf_counter() - start)
            for node in cluster.nodes if engine == "nostos" else []:
                wait_until_idle(node)
            figures[label] = (rate, sum(cluster.cpu_seconds()) - before)
    alone = figures["a lone node"][1]
    rows = (
        [label, f"{rate:,.0f}", f"{cpu:.1f} s", f"{cpu / alone:.2f}x"]
        for label, (rate, cpu) in figures.items()
    )
    header = ["", "Documents a second", "CPU time of all nodes", "Against the lone node"]
    markdown.table(f"Bulk loading {len(corpus):,} documents of plain", header, rows)


def load(work: Work, cluster: Cluster, shards: int, replicas: int) -> None:
    corpus = documents(work, "plain", SEARCH_DOCUMENTS)
    cluster.create(shards, replicas)
    send_all(cluster.nodes[0].port, bulks(corpus), BULK_CONNECTIONS)
    cluster.call("POST", f"/{INDEX}/_forcemerge")
    cluster.nodes[0].expect_count(INDEX, len(corpus))


def search_micros(node: Server, requests: list[bytes]) -> list[float]:
    """The time of each search, one after another, after a pass to warm up."""
    times = []
    with Connection(node.port) as connection:
        for prepared in requests * 2:
            start = time.perf_counter()
            connection.exchange(prepared)
            times.append(1e6 * (time.perf_counter() - start))
    return times[len(requests) :]


def hops_part(work: Work) -> None:
    """the time that three nodes add to a search"""
    requests, rows, alone = searches(work), [], 0.0
    for label, size, shards, replicas in [
        ("a lone node", 0, 1, 0),
        ("one shard, three copies (the default)", 3, 1, 2),
        ("three shards, three copies", 3, 3, 2),
        ("three shards, one on each node", 3, 3, 0),
    ]:
        with clustered(work, size) as cluster:
            load(work, cluster, shards, replicas)
            times = [micros for node in cluster.nodes for micros in search_micros(node, requests)]
        median, tail = statistics.median(times), statistics.quantiles(times, n=100)[98]
        alone = alone or median
        rows.append([label, f"{median:.0f} µs", f"{median - alone:+.0f} µs", f"{tail:.0f} µs"])
    header = ["", "Median", "Added", "99th percentile"]
    markdown.table("A search over three nodes, sent to each in turn", header, rows)


def nodes_part(work: Work) -> None:
    """CPU time and bytes of a search on 1 to 8 nodes, with one shard on each"""
    requests, rows = searches(work), []
    for size in (1, 2, 4, 8):
        with clustered(work, size) as cluster:
            load(work, cluster, size, 0)
            sent, before, count = cluster.peer_bytes(), cluster.cpu_seconds(), 0
            for node in cluster.nodes:
                count += send_all(node.port, requests * (8 // size), 4)
            spent = [
                1e6 * (b - a) / count for a, b in zip(before, cluster.cpu_seconds(), strict=True)
            ]
            sent = cluster.peer_bytes() - sent
        micros = (f"{value:.0f} µs" for value in (statistics.mean(spent), max(spent), sum(spent)))
        rows.append([str(size), *micros, f"{sent / count:,.0f}"])
    header = ["Nodes", "CPU time per node", "The busiest", "All nodes", "Bytes between nodes"]
    markdown.table("What a search costs, from 1 to 8 nodes", header, rows)


def idle_part(work: Work) -> None:
    """CPU time and memory of three nodes with 300 idle groups"""
    with clustered(work, 3) as cluster:
        cluster.create(IDLE_GROUPS, 2)
        time.sleep(IDLE_SECONDS + 2)
        before = cluster.cpu_seconds()
        time.sleep(IDLE_SECONDS)
        rows = [
            [
                str(number),
                f"{(node.cpu_seconds() - start) / IDLE_SECONDS:.1%}",
                markdown.megabytes(node.memory_bytes("VmRSS")),
            ]
            for number, (node, start) in enumerate(zip(cluster.nodes, before, strict=True))
        ]
    title = f"{IDLE_GROUPS} idle groups, each on all three nodes"
    markdown.table(title, ["Node", "Share of a core", "Resident"], rows)


def failover_part(work: Work) -> None:
    """how long a write and a search wait after the leader is killed, or falls silent"""
    waits: dict[tuple[str, str], list[float]] = {}
    calls = {
        "A write": request("PUT", f"/{INDEX}/_doc/1", b'{"text": "a"}'),
        "A search": request("GET", f"/{INDEX}/_search?q=a"),
    }
    for attempt in range(FAILOVERS):
        fault, number = [("killed", signal.SIGKILL), ("silent", signal.SIGSTOP)][attempt % 2]
        with clustered(work, 3) as cluster, ExitStack() as stack:
            cluster.create(1, 2)
            cluster.call("PUT", f"/{INDEX}/_doc/1", {"text": "a"})
            status = cluster.call("GET", "/_cluster/status")
            name = status["indices"][0]["shards"][0][0]["node"]
            http = next(node["http"] for node in status["nodes"] if node["name"] == name)
            leader, *others = sorted(cluster.nodes, key=lambda it: f":{it.port}" not in http)
            connections = [stack.enter_context(Connection(node.port)) for node in others]
            stack.callback(leader.process.kill)
            leader.process.send_signal(number)
            start = time.perf_counter()
            for connection, prepared in zip(connections, calls.values(), strict=True):
                connection.socket.sendall(prepared)
            for connection, label in zip(connections, calls, strict=True):
                connection.receive()
                waits.setdefault((label, fault), []).append(time.perf_counter() - start)
    rows = (
        [f"{label}, with the leader {fault}", f"{min(times):.2f} s", f"{max(times):.2f} s"]
        for (label, fault), times in waits.items()
    )
    markdown.table("After a leader's death", ["", "Shortest wait", "Longest"], rows)


def placement_part(work: Work) -> None:
    """a simulation of placement on 1,000 nodes"""
    subprocess.run([work.binaries / "placement"], check=True)
