#!/usr/bin/env python3
"""Measure vector search on two cores, or on more vectors than memory holds (which takes root).

    benches/vector_limits.py cores  DIR/SET WORK    # after vectors.py, whose index it uses
    benches/vector_limits.py memory DIR/SET WORK

`memory` spreads the set's first million vectors over 1,024 dimensions by a random rotation, and
adds noise of a quarter of their energy. It builds and searches them in a control group of 1.5 GB.
"""

import argparse
import json
import shutil
import subprocess
import time
from pathlib import Path
from typing import Any

import numpy as np

from suite.beyond_memory import control_group, drop_from_page_cache
from suite.vector_peers import K, Matrix

ROWS, DIMS, QUERIES, STEP = 1_000_000, 1024, 50, 10_000
LIMIT_BYTES, BUDGET_BYTES = 1_500_000_000, 1_300_000_000


def search(command: list[str]) -> dict[str, Any]:
    return dict(json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout))


def cores(driver: str, prefix: Path, work: Path) -> None:
    for threads in (1, 2):
        index = str(work / f"{prefix.name}.nostos")
        row = search([driver, "search", index, f"{prefix}.queries.npy", "1", str(threads)])
        print(f"{threads} workers: {row['single_us']:,.0f} µs, {row['batch_us']:,.0f} in a batch")


def memory(driver: str, prefix: Path, work: Path) -> None:
    base, rng = np.load(f"{prefix}.base.npy", mmap_mode="r")[:ROWS], np.random.default_rng(1)
    axes = np.linalg.qr(rng.standard_normal((DIMS, base.shape[1])))[0].T.astype(np.float32)

    def widened(rows: Matrix) -> Matrix:
        noise = (rng.random((len(rows), DIMS), np.float32) - 0.5) * (3 / DIMS) ** 0.5
        wide: Matrix = rows @ axes + noise
        wide /= np.linalg.norm(wide, axis=1, keepdims=True)
        return wide

    queries, folder = widened(np.load(f"{prefix}.queries.npy")[:QUERIES]), work / "wide.nostos"
    np.save(work / "wide.queries.npy", queries)
    scores, start = np.empty((QUERIES, len(base)), np.float32), time.perf_counter()
    with control_group() as group:
        group.limit(LIMIT_BYTES)
        command = group.enter([driver, "index", str(folder), "/dev/stdin"])
        with subprocess.Popen(command, stdin=subprocess.PIPE) as build:
            assert build.stdin
            header = {"descr": "<f4", "fortran_order": False, "shape": (len(base), DIMS)}
            np.lib.format.write_array_header_1_0(build.stdin, header)
            for first in range(0, len(base), STEP):
                rows = widened(base[first : first + STEP])
                scores[:, first : first + STEP] = queries @ rows.T
                build.stdin.write(rows.tobytes())
        if build.returncode:
            raise SystemExit(f"the build failed with status {build.returncode}")
        size = sum(path.stat().st_size for path in folder.iterdir())
        print(f"built {size / 1e9:.2f} GB in {time.perf_counter() - start:.0f} s", flush=True)
        tenth = np.partition(scores, -K)[:, [-K]]
        for target in ("1", "0.95"):
            drop_from_page_cache(folder)
            arguments = [str(folder), str(work / "wide.queries.npy"), target, "1"]
            row = search(group.enter([driver, "search", *arguments, str(BUDGET_BYTES)]))
            recall = (np.take_along_axis(scores, np.array(row["ids"]), 1) >= tenth - 1e-6).mean()
            times = f"{row['single_us']:,.0f} µs, {row['batch_us']:,.0f} in a batch"
            print(f"recall {target}: {recall:.3f} in {times}", flush=True)
    shutil.rmtree(folder)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=["cores", "memory"])
    parser.add_argument("prefix", type=Path, help="DIR/SET, without .base.npy")
    parser.add_argument("work", type=Path)
    parser.add_argument("--binaries", type=Path, default=Path("target/release"))
    arguments = parser.parse_args()
    part = cores if arguments.part == "cores" else memory
    part(str(arguments.binaries / "vector-driver"), arguments.prefix, arguments.work)


if __name__ == "__main__":
    main()
