"""`idxtool` on people's files, and on a test collection."""

import csv
import itertools
import json
import os
import random
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from suite import markdown
from suite.markdown import megabytes
from suite.process import Cost, one_core, run
from suite.work import Work, folder_bytes

ROWS = 300_000
SITE_COPIES = 4
REPEATS = 3
# Our name of each measure, and that of ir_measures.
MEASURES = {"nDCG@10": "nDCG@10", "MAP": "AP", "MRR": "RR", "P@10": "P@10", "R@100": "R@100"}

Row = dict[str, str | int | float]


def given(path: Path | None, flag: str) -> Path:
    if path is None:
        sys.exit(f"this part needs {flag}")
    return path


def passages(work: Work, count: int) -> Iterator[Row]:
    """The texts of `plain`, over again if need be."""
    ids = iter(range(count))
    while True:
        with work.corpus("plain").open() as lines:
            for line in lines:
                if (number := next(ids, None)) is None:
                    return
                yield {"id": str(number), "text": json.loads(line)["text"]}


def products(work: Work, count: int) -> Iterator[Row]:
    """Short cells, most of which need converting: the worst case for CSV."""
    draw = random.Random(1).randrange
    for passage in passages(work, count):
        words = str(passage["text"]).split()
        yield {
            "id": passage["id"],
            "name": " ".join(words[:4]) + ", " + " ".join(words[4:6]) + ' 12"',
            "price": draw(100_000) / 100,
            "stock": draw(500),
            "zip": f"{draw(100_000):05}",
            "added": f"{draw(2000, 2025)}-{draw(1, 13):02}-{draw(1, 29):02}",
        }


def write_csv(path: Path, rows: Iterator[Row]) -> Path:
    first = next(rows)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(first)
        writer.writerows(row.values() for row in itertools.chain([first], rows))
    return path


def build(work: Work, source: Path) -> Cost:
    with work.scratch() as scratch:
        return run(work.binaries / "idxtool", "build", scratch / "index", source, silent=True)


def copy_site(work: Work, target: Path, copies: int) -> Path:
    """Only the HTML files. Further copies are hard links."""
    site = given(work.site, "--site")
    for page in site.rglob("*.html"):
        copy = target / "0" / page.relative_to(site)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(page, copy)
    for number in range(1, copies):
        shutil.copytree(target / "0", target / str(number), copy_function=os.link)
    return target


def tables_part(work: Work) -> None:
    """`idxtool build` from CSV, against the same rows as JSON Lines"""
    results = {}
    for name, rows in {"passages": passages, "products": products}.items():
        with work.scratch() as scratch:
            lines, table = scratch / "in.jsonl", write_csv(scratch / "in.csv", rows(work, ROWS))
            with lines.open("w") as file:
                file.writelines(json.dumps(row) + "\n" for row in rows(work, ROWS))
            turns = [(build(work, lines), build(work, table)) for _ in range(REPEATS)]
        for_json, for_csv = (min(turn[at].seconds for turn in turns) for at in (0, 1))
        results[name] = {
            "JSON Lines": f"{for_json:.2f} s",
            "CSV": f"{for_csv:.2f} s",
            "CSV / JSON Lines": f"{for_csv / for_json:.2f}x",
        }
    markdown.columns("Tables", f"{ROWS:,} rows, all cores, best of {REPEATS}", results)


def pages_part(work: Work) -> None:
    """`idxtool build` from a folder of HTML, on one core"""
    with work.scratch() as scratch:
        site = copy_site(work, scratch, 1)
        size, count = folder_bytes(site), sum(1 for _ in site.rglob("*.html"))
        with one_core():
            seconds = min(build(work, site).seconds for _ in range(REPEATS))
    row = [f"{count:,}", megabytes(size), f"{seconds:.2f} s", f"{size / seconds / 1e6:.0f} MB/s"]
    markdown.table(
        "Pages", ["Pages", "HTML", f"Build on one core, best of {REPEATS}", "Rate"], [row]
    )


def memory_part(work: Work) -> None:
    """peak memory of `idxtool build` from CSV and HTML, at one and ten times the input"""
    results: dict[str, dict[str, str]] = {}
    for times in (1, 10):
        with work.scratch() as scratch:
            table = write_csv(scratch / "in.csv", passages(work, ROWS * times))
            site = copy_site(work, scratch / "site", SITE_COPIES * times)
            results[f"{times}x"] = {
                "CSV: input": megabytes(table.stat().st_size),
                "CSV: peak": megabytes(build(work, table).peak_bytes),
                "HTML: input": megabytes(folder_bytes(site)),
                "HTML: peak": megabytes(build(work, site).peak_bytes),
            }
    markdown.columns("Memory", "Resident, all cores", results)


def per_query(*command: str | Path) -> dict[tuple[str, str], float]:
    """The values in the lines QUERY, MEASURE and VALUE that a command prints."""
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    rows = (line.split("\t") for line in lines.splitlines())
    return {(query, MEASURES.get(name, name)): float(value) for query, name, value in rows}


def relevance_part(work: Work) -> None:
    """`idxtool run` and `eval` on a test collection, checked against ir_measures"""
    collection, idxtool = given(work.collection, "--collection"), work.binaries / "idxtool"
    with work.scratch() as scratch:
        mapping, index, ranking, qrels = (scratch / n for n in ("mapping", "index", "run", "qrels"))
        field = {"type": "text", "analyzer": "english"}
        mapping.write_text(json.dumps({"mappings": {"properties": {"text": field}}}))
        run(idxtool, "build", index, collection, "--mapping", mapping)
        with ranking.open("w") as file:
            search: list[str | Path] = [idxtool, "run", index, collection, "--field", "text"]
            subprocess.run(search, check=True, stdout=file)
        judgments = (
            line.split() for line in (collection / "qrels.tsv").read_text().splitlines()[1:]
        )
        qrels.write_text("".join(f"{query} 0 {doc} {grade}\n" for query, doc, grade in judgments))
        ours = per_query(idxtool, "eval", ranking, collection / "qrels.tsv", "--per-query")
        names = " ".join(MEASURES.values())
        theirs = per_query(sys.executable, "-m", "ir_measures", qrels, ranking, names, "--by_query")
    if differing := sorted(ours.items() ^ theirs.items()):
        sys.exit(f"idxtool eval and ir_measures differ: {differing[:10]}")
    results = {
        tool: {name: f"{values['all', key]:.4f}" for name, key in MEASURES.items()}
        for tool, values in (("`idxtool eval`", ours), ("`ir_measures`", theirs))
    }
    markdown.columns("Relevance", f"{collection.name}, `english` on `text`", results)
