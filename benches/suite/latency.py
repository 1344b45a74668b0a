"""What writes and restarts cost a search, as its client sees it over HTTP."""

import itertools
import statistics
import time
from concurrent.futures import ProcessPoolExecutor

from suite import markdown
from suite.client import Connection, send_all
from suite.server import INDEX, Server, built, serving
from suite.work import Work
from suite.workload import BULK_CONNECTIONS, bulks, documents, repeated_for, searches, shuffled

REFRESHES = 200
UPSERTS_PER_REFRESH = 1000
QUERIES_BETWEEN = 100
UPSERT_RATE, UPSERT_BATCH = 5000, 50
IDLE_SECONDS, LOAD_SECONDS = 10, 30
# Each is written before one restart, so that the kills find logs of different lengths.
WRITES_BEFORE_STOP = [10_000, 30_000, 50_000, 70_000, 90_000]


def time_us(server: Server, search: bytes) -> float:
    start = time.perf_counter_ns()
    server.connection.exchange(search)
    return (time.perf_counter_ns() - start) / 1000


def print_against(title: str, corner: str, times: dict[str, list[float]]) -> None:
    """Compares the second of two lists of times with the first."""

    def figures(sample: list[float]) -> list[float]:
        cuts = statistics.quantiles(sample, n=100, method="inclusive")
        return [statistics.fmean(sample), cuts[49], cuts[98]]

    labels = ["Mean", "Median", "99th percentile"]
    rows = (
        [label, f"{base:,.0f} µs", f"{other:,.0f} µs", f"{other / base:.2f}x"]
        for label, base, other in zip(labels, *map(figures, times.values()), strict=True)
    )
    markdown.table(title, [corner, *times, "Ratio"], rows)


def refresh_part(work: Work) -> None:
    """the first query after a refresh against the same query later, with a tenth deleted"""
    corpus, queries = shuffled(documents(work, "plain")), searches(work)
    doomed, kept = corpus[: len(corpus) // 10], corpus[len(corpus) // 10 :]
    upserts = bulks(kept[: REFRESHES * UPSERTS_PER_REFRESH], UPSERTS_PER_REFRESH)
    first, later, upcoming = [], [], itertools.cycle(queries)
    with built(work, "plain") as data, serving(work, data) as server:
        send_all(server.port, bulks([(key, b"") for key, _ in doomed]), 1)
        server.expect_count(INDEX, len(kept))
        send_all(server.port, queries, 1)
        for upsert in upserts:
            server.connection.exchange(upsert)
            server.connection.call("POST", f"/{INDEX}/_refresh")
            query, *others = itertools.islice(upcoming, 1 + QUERIES_BETWEEN)
            times = [time_us(server, search) for search in [query, *others, query]]
            first.append(times[0])
            later.append(times[-1])
    corner = f"plain, {len(upserts)} refreshes"
    print_against("After a refresh", corner, {"A later query": later, "The first query": first})


def upsert_steadily(port: int, requests: list[bytes]) -> float:
    """Returns the rate that it reached."""
    with Connection(port) as connection:
        start, sent = time.perf_counter(), 0
        for prepared in repeated_for(LOAD_SECONDS, requests):
            connection.exchange(prepared)
            sent += UPSERT_BATCH
            time.sleep(max(0, start + sent / UPSERT_RATE - time.perf_counter()))
        return sent / (time.perf_counter() - start)


def load_part(work: Work) -> None:
    """query times under 5,000 upserts a second, against idle"""
    corpus, queries = shuffled(documents(work, "plain")), searches(work)
    upserts = bulks(corpus[: UPSERT_RATE * LOAD_SECONDS], UPSERT_BATCH)
    with built(work, "plain") as data, serving(work, data) as server:
        send_all(server.port, queries, 1)
        idle = [time_us(server, query) for query in repeated_for(IDLE_SECONDS, queries)]
        with ProcessPoolExecutor(1) as writer:
            rate = writer.submit(upsert_steadily, server.port, upserts)
            time.sleep(1)  # The first refresh comes about now.
            loaded = [time_us(server, query) for query in repeated_for(LOAD_SECONDS - 1, queries)]
        server.expect_count(INDEX, len(corpus))
    label = f"{rate.result():,.0f} upserts a second"
    print_against("Searching under writes", "plain, one client", {"Idle": idle, label: loaded})


def restart_part(work: Work) -> None:
    """process start to first answer, after a clean stop and after `kill -9`"""
    results: dict[str, dict[str, str]] = {corpus: {} for corpus in work.corpora}
    for corpus, column in results.items():
        upserts, query = documents(work, corpus, max(WRITES_BEFORE_STOP)), searches(work)[0]
        count = work.count(corpus)
        with built(work, corpus) as data:
            for stop in ("a clean stop", "kill -9"):
                times = []
                for writes in WRITES_BEFORE_STOP:
                    with serving(work, data) as server:
                        send_all(server.port, bulks(upserts[:writes]), BULK_CONNECTIONS)
                        if stop == "kill -9":
                            server.process.kill()
                    start = time.perf_counter()
                    with serving(work, data) as server:
                        server.connection.exchange(query)
                        times.append(1000 * (time.perf_counter() - start))
                        server.expect_count(INDEX, count)
                column[f"After {stop}, median"] = f"{statistics.median(times):,.0f} ms"
                column[f"After {stop}, slowest of {len(times)}"] = f"{max(times):,.0f} ms"
    markdown.columns("Restart to first answer", "With the files in the page cache", results)
