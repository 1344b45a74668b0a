#!/usr/bin/env python3
"""Race Nostos and its peers on a set from make_vectors.py: the top ten by cosine, on one core.

    pip install numpy faiss-cpu simsimd rabitqlib scann
    benches/vectors.py DIR/SET WORK

Indexes are built once, and stay in WORK with the least effort at which each approximate peer
reaches each recall on the queries. Nostos is only told the recall. Builds and the peers' searches
are timed in CPU time, and our searches on the clock.
"""

import argparse
import json
import multiprocessing
import os
import shutil
import subprocess
import time
from bisect import bisect_left
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from suite import process
from suite.vector_peers import APPROXIMATE, EXACT, K, Matrix, Rows, Search

TARGETS = (0.95, 0.99)
EFFORTS = sorted({round(1.12**power) for power in range(62)})
COLUMNS = ("engine", "target", "recall", "single_us", "batch_us", "build_s")


class Race:
    def __init__(self, prefix: Path, work: Path, driver: Path) -> None:
        self.prefix, self.work, self.driver = prefix, work, driver
        self.base, self.queries, self.scores = (
            np.load(f"{prefix}.{part}.npy", mmap_mode="r") for part in ("base", "queries", "scores")
        )
        self.queries = np.array(self.queries)

    def folder(self, engine: str) -> Path:
        return self.work / f"{self.prefix.name}.{engine}"

    def recall(self, found: Rows) -> float:
        """A hit that ties with the true tenth counts as right."""
        hits = 0
        for rows, query, scores in zip(found, self.queries, self.scores, strict=False):
            rows = np.unique(np.asarray(rows, np.int64))
            rows = rows[(rows >= 0) & (rows < len(self.base))]
            hits += int((self.base[rows] @ query >= scores[K - 1] - 1e-6).sum())
        return hits / (K * len(found))

    def prepare(self, engine: str) -> None:
        folder = self.folder(engine)
        if engine in EXACT or Path(f"{folder}.json").exists():
            return
        shutil.rmtree(folder, ignore_errors=True)
        prepared = self.build_ours(folder) if engine == "nostos" else self.build(engine, folder)
        Path(f"{folder}.json").write_text(json.dumps(prepared))

    def build_ours(self, folder: Path) -> dict[str, Any]:
        cost = process.run(self.driver, "index", folder, f"{self.prefix}.base.npy", silent=True)
        return {"build_s": cost.cpu_seconds}

    def build(self, engine: str, folder: Path) -> dict[str, Any]:
        peer, base = APPROXIMATE[engine], np.array(self.base)
        start = time.process_time()
        save = peer.build(base)
        build_s = time.process_time() - start
        folder.mkdir()
        save(folder)
        del save
        tune = peer.load(base, folder)
        recall = cache(lambda effort, rerank: self.recall(tune(effort, rerank)(self.queries)))

        def least_effort(target: float, rerank: int) -> int:
            steps = range(0, len(EFFORTS), 6)
            high = next((at for at in steps if recall(EFFORTS[at], rerank) >= target), steps[-1])
            low = max(high - 5, 0)
            return EFFORTS[bisect_left(EFFORTS, target, low, high, key=lambda e: recall(e, rerank))]

        settings = [
            (t, least_effort(t, rerank), rerank) for t in TARGETS for rerank in peer.reranks
        ]
        return {"build_s": build_s, "settings": [(*s, recall(*s[1:])) for s in settings]}

    def time_exact(self, engine: str) -> None:
        start = time.process_time()
        search = EXACT[engine](np.array(self.base))
        row: dict[str, Any] = {"build_s": time.process_time() - start}
        row["single_us"] = single_us(search, self.queries)
        shares_scan = engine == "faiss-flat"
        start = time.process_time()
        found = search(self.queries if shares_scan else self.queries[:20])
        if shares_scan:
            row["batch_us"] = (time.process_time() - start) / len(found) * 1e6
        report(engine=engine, target="exact", recall=self.recall(found), **row)

    def time_approximate(self, engine: str) -> None:
        prepared = json.loads(Path(f"{self.folder(engine)}.json").read_text())
        tune = APPROXIMATE[engine].load(self.base, self.folder(engine))
        for target in TARGETS:
            settings = [setting[1:] for setting in prepared["settings"] if setting[0] == target]
            enough = min(target, max(recall for _, _, recall in settings))
            best, recall = min(
                (single_us(tune(effort, rerank), self.queries), recall)
                for effort, rerank, recall in settings
                if recall >= enough
            )
            built = prepared["build_s"]
            report(engine=engine, target=target, recall=recall, single_us=best, build_s=built)

    def time_ours(self, engine: str) -> None:
        folder = self.folder(engine)
        prepared = json.loads(Path(f"{folder}.json").read_text())
        for target in (1, *TARGETS):
            queries = f"{self.prefix}.queries.npy"
            command = [str(self.driver), "search", str(folder), queries, str(target)]
            row = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
            if target == 1:
                truth = np.load(f"{self.prefix}.truth.npy")[:, :K]
                same = sum(a == b for a, b in zip(truth.tolist(), row["ids"], strict=True))
                row["engine"] = f"{engine} ({same} rankings as in float64)"
            row = {"engine": engine, "target": "exact" if target == 1 else target, **row}
            report(recall=self.recall(np.array(row["ids"])), **prepared, **row)

    def time(self, engine: str) -> None:
        if engine == "nostos":
            self.time_ours(engine)
        else:
            (self.time_exact if engine in EXACT else self.time_approximate)(engine)


def single_us(search: Search, queries: Matrix) -> float:
    """The best mean of three passes, each over all queries or for about a second."""
    means = []
    for _ in range(3):
        start, deadline = time.process_time(), time.perf_counter() + 1
        for done in range(1, len(queries) + 1):
            search(queries[done - 1 : done])
            if time.perf_counter() > deadline:
                break
        means.append((time.process_time() - start) / done)
    return min(means) * 1e6


def report(**row: object) -> None:
    forms = {"recall": ".4f", "single_us": ",.1f", "batch_us": ",.1f", "build_s": ".1f"}
    cells = (format(row[name], forms.get(name, "")) if name in row else "" for name in COLUMNS)
    print("|", " | ".join(cells), "|", flush=True)


def in_own_process(step: Callable[[str], None], engine: str) -> None:
    child = multiprocessing.get_context("fork").Process(target=step, args=(engine,))
    child.start()
    child.join()
    if child.exitcode:
        raise SystemExit(f"{engine} failed with status {child.exitcode}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("prefix", type=Path, help="DIR/SET, without .base.npy")
    parser.add_argument("work", type=Path)
    parser.add_argument("--engines", default=",".join(["nostos", *EXACT, *APPROXIMATE]))
    parser.add_argument("--binaries", type=Path, default=Path("target/release"))
    parser.add_argument("--prepare", action="store_true", help="only build the indexes")
    arguments = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    arguments.work.mkdir(parents=True, exist_ok=True)
    race = Race(arguments.prefix, arguments.work.resolve(), arguments.binaries / "vector-driver")
    engines = arguments.engines.split(",")
    with process.one_core():
        for engine in engines:
            in_own_process(race.prepare, engine)
        if not arguments.prepare:
            print("|", " | ".join(COLUMNS), "|\n|---|---|--:|--:|--:|--:|", flush=True)
            for engine in engines:
                in_own_process(race.time, engine)


if __name__ == "__main__":
    main()
