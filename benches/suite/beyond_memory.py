"""Searching an index that does not fit in memory. Limiting memory takes root."""

import os
import statistics
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from race import Contestant, Engine, Query, read_queries
from suite import markdown
from suite.client import Connection, send_all
from suite.markdown import megabytes
from suite.process import one_core
from suite.searching import query_files
from suite.server import INDEX, built, serving
from suite.work import Work, folder_bytes
from suite.workload import bulks, documents, repeated_for, searches, shuffled

COMMAND = "TOP_10"
# Room for a process's code and buffers, beside the memory for its index.
SLACK_BYTES = 16 << 20
INGEST_SECONDS = 20


class ControlGroup:
    """A memory control group, of version 1 or 2."""

    def __init__(self) -> None:
        root = Path("/sys/fs/cgroup")
        self.is_first = (root / "memory" / "memory.limit_in_bytes").exists()
        self.path = (root / "memory" if self.is_first else root) / f"nostos-bench-{os.getpid()}"

    def enter(self, arguments: list[str]) -> list[str]:
        return ["sh", "-c", f'echo $$ > {self.path}/cgroup.procs && exec "$@"', "sh", *arguments]

    def anonymous_bytes(self) -> int:
        figures = dict(map(str.split, (self.path / "memory.stat").read_text().splitlines()))
        return int(figures["rss" if self.is_first else "anon"])

    def limit(self, size: int) -> None:
        name = "memory.limit_in_bytes" if self.is_first else "memory.max"
        (self.path / name).write_text(str(size))


@contextmanager
def control_group() -> Iterator[ControlGroup]:
    group = ControlGroup()
    group.path.mkdir()
    try:
        yield group
    finally:
        group.path.rmdir()


def drop_from_page_cache(folder: Path) -> None:
    for path in folder.iterdir():
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def disk_traffic(folder: Path) -> tuple[int, int]:
    """The reads that the folder's device has done, and their bytes."""
    device = folder.stat().st_dev
    fields = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}/stat").read_text().split()
    return int(fields[0]), 512 * int(fields[2])


def run_cold(work: Work, name: str, queries: list[Query], memory: int) -> dict[str, str]:
    engine, _, mode = name.partition(" ")
    index, options = work.index(engine, "mix2m"), [mode, str(memory)] if mode else []
    drop_from_page_cache(index)
    with control_group() as group, one_core():
        arguments = group.enter([*work.driver(engine), "serve", str(index), *options])
        running = Engine(Contestant(name, arguments, 0), queries)
        try:
            # Java's compiler needs a warm-up. The pages that it reads are then squeezed out.
            running.warm_up([COMMAND], work.lucene_warmup if engine.startswith("lucene") else 0)
            group.limit(group.anonymous_bytes() + SLACK_BYTES)
            group.limit(group.anonymous_bytes() + SLACK_BYTES + memory)
            before, times = disk_traffic(index), running.run(COMMAND)
            reads, size = (
                now - then for now, then in zip(disk_traffic(index), before, strict=True)
            )
        finally:
            running.close()
    return {
        "Mean": f"{statistics.fmean(times) / 1e6:.2f} ms",
        "99th percentile": f"{statistics.quantiles(times, n=100)[98] / 1e6:.2f} ms",
        "Reads per query": f"{reads / len(times):.1f}",
        "Bytes per query": f"{size / len(times) / 1000:,.0f} kB",
    }


def cold_part(work: Work) -> None:
    """each query once on mix2m, from an empty cache of a quarter of the index"""
    files = query_files(work).values()
    queries = shuffled([Query(text, tag) for path in files for text, tag in read_queries(path)])
    memory = folder_bytes(work.index("nostos", "mix2m")) // 4
    names = ["nostos auto", "nostos pread", "nostos mmap"]
    names += [engine for engine in work.engines if engine in ("lucene-bp", "tantivy")]
    results = {name: run_cold(work, name, queries, memory) for name in names}
    markdown.columns("Cold, with a memory limit", f"{COMMAND}, {megabytes(memory)}", results)


def warm_part(work: Work) -> None:
    """the ways of reading on mix2m, when all of it is in memory"""
    queries = [Query(text, tag) for text, tag in read_queries(work.corpus("queries"))]
    index = work.index("nostos", "mix2m")
    serve, memory = [*work.driver("nostos"), "serve", str(index)], str(2 * folder_bytes(index))
    modes = ["mmap", "auto", "uring"]
    with one_core():
        engines = [Engine(Contestant(mode, [*serve, mode, memory], 0), queries) for mode in modes]
        for _ in range(1 + work.rounds):
            for engine in engines:
                engine.measure(COMMAND)
    rows = []
    for engine in engines:
        engine.close()
        rows.append([engine.name, f"{statistics.fmean(engine.best_ns[COMMAND]) / 1000:.1f} µs"])
    markdown.table("Warm", ["`--io`", f"{COMMAND}, mean"], rows)


def resident_part(work: Work) -> None:
    """peak resident memory while searching and rewriting plain, with a tenth of it as `--memory`"""
    corpus, queries = shuffled(documents(work, "plain")), searches(work)
    with built(work, "plain") as data:
        memory, results = folder_bytes(data) // 10, {}
        with serving(work, data, options=[f"--memory={memory}"]) as server:
            results["`--memory`"] = megabytes(memory)
            send_all(server.port, queries * 3, 4)
            results["Peak while searching"] = megabytes(server.memory_bytes("VmHWM"))
            requests, start = bulks(corpus, 1000), time.perf_counter()
            with ThreadPoolExecutor(1) as searcher:
                asked = searcher.submit(
                    send_all, server.port, repeated_for(INGEST_SECONDS, queries), 1
                )
                sent = send_all(server.port, repeated_for(INGEST_SECONDS, requests), 1)
            seconds = time.perf_counter() - start
            print(f"{asked.result() / seconds:,.0f} searches a second", file=sys.stderr)
            server.expect_count(INDEX, len(corpus))
            results["Upserts a second"] = f"{1000 * sent / seconds:,.0f}"
            results["Peak while also ingesting"] = megabytes(server.memory_bytes("VmHWM"))
            with Connection(server.port) as connection:
                connection.call("POST", f"/{INDEX}/_forcemerge?max_num_segments=1")
            results["Peak after a merge into one"] = megabytes(server.memory_bytes("VmHWM"))
    markdown.columns("Resident memory", "plain, with sources", {"nostosd": results})
