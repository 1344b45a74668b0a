#!/usr/bin/env python3
"""Runs the benchmarks, and prints their results as Markdown.

Corpora and indexes are made in WORK when they are first needed, and kept there.
"""

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path

from suite import (
    beyond_memory,
    building,
    cluster,
    differential,
    faults,
    files,
    latency,
    parallelism,
    searching,
    values,
    writing,
)
from suite.process import run
from suite.work import BENCHES, MIX_DOCUMENTS, PEERS, Work

# Parts run in this order. Those that hold a corpus in memory come last, since this process's peak
# would count as that of the programs which `scale` starts.
PARTS: dict[str, Callable[[Work], None]] = {
    "indexes": searching.indexes_part,
    "race": searching.race_part,
    "fragments": searching.fragments_part,
    "size": building.size_part,
    "build": building.build_part,
    "answers": searching.answers_part,
    "scale": building.scale_part,
    "parallelism": parallelism.parallelism_part,
    "rank": parallelism.rank_part,
    "cold": beyond_memory.cold_part,
    "warm": beyond_memory.warm_part,
    "tables": files.tables_part,
    "pages": files.pages_part,
    "memory": files.memory_part,
    "relevance": files.relevance_part,
    "differential": differential.differential_part,
    "values": values.values_part,
    "bulk": writing.bulk_part,
    "writers": writing.writers_part,
    "churn": writing.churn_part,
    "resident": beyond_memory.resident_part,
    "refresh": latency.refresh_part,
    "load": latency.load_part,
    "restart": latency.restart_part,
    "copies": cluster.copies_part,
    "hops": cluster.hops_part,
    "nodes": cluster.nodes_part,
    "idle": cluster.idle_part,
    "failover": cluster.failover_part,
    "placement": cluster.placement_part,
    "faults": faults.faults_part,
}


def some_of(known: Iterable[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        for name in text.split(","):
            if name not in known:
                raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(known)}")
        return text.split(",")

    return parse


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="parts:\n" + "\n".join(f"  {name:13}{part.__doc__}" for name, part in PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("folder", type=Path, metavar="WORK", help="a folder outside the checkout, with 30 GB free")
    add("--game-queries", type=Path, metavar="FILE", help="search-benchmark-game's queries.txt")
    add("--site", type=Path, metavar="DIR", help="a folder of HTML, for `pages` and `memory`")
    add("--collection", type=Path, metavar="DIR", help="a test collection, for `relevance`")
    lists = [
        ("--parts", list(PARTS), "race,size,build"),
        ("--corpora", ["plain", *MIX_DOCUMENTS], "plain,mix2m"),
        (
            "--engines",
            ["nostos", "nostos-avx2", *PEERS],
            "nostos,nostos-avx2,lucene-bp,tantivy,seekstorm",
        ),
    ]
    for name, known, default in lists:
        add(name, type=some_of(known), default=default, metavar="A,B", help=f"default: {default}")
    add("--rounds", type=int, default=6, help="a query's time is the best of these (default: 6)")
    add("--warmup", type=float, default=1, metavar="SECONDS", help="per engine (default: 1)")
    add("--lucene-warmup", type=float, default=50, metavar="SECONDS", help="default: 50")
    add("--fault-minutes", type=float, default=10, metavar="N", help="for `faults` (default: 10)")
    add("--keep-index", action="store_true", help="reuse our indexes from an earlier run")
    add("--binaries", type=Path, metavar="DIR", help="our programs (default: build for release)")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    return arguments


def main() -> None:
    options = vars(parse_arguments())
    parts = options.pop("parts")
    if not options["binaries"]:
        manifest, target = BENCHES.parent / "Cargo.toml", BENCHES.parent / "target"
        paths = [f"--manifest-path={manifest}", f"--target-dir={target}"]
        run("cargo", "build", "--release", "--workspace", *paths)
        options["binaries"] = target / "release"
    work = Work(**options)
    work.folder.mkdir(parents=True, exist_ok=True)
    for name, part in PARTS.items():
        if name in parts:
            part(work)


if __name__ == "__main__":
    main()
