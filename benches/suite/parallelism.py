"""What several workers, and a static rank, do for one search."""

import json
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any

from race import read_queries
from suite import markdown
from suite.process import run
from suite.searching import query_files
from suite.server import INDEX, Server, serving
from suite.work import Work, folder_bytes

Row = dict[str, Any]
FIGURES = {"mean": "Mean", "p95": "95th percentile", "p99": "99th percentile"}
RANK_WEIGHTS = [0, 0.25, 1, 4]


def plot(panels: dict[str, list[Row]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 2.8 * len(panels)), layout="constrained")
    grid = figure.subplots(len(panels), len(FIGURES), squeeze=False)
    for (title, rows), line in zip(panels.items(), grid, strict=True):
        for (key, label), axes in zip(FIGURES.items(), line, strict=True):
            for degree in dict.fromkeys(row["degree"] for row in rows):
                points = [(row["load"], row[key] / 1000) for row in rows if row["degree"] == degree]
                color, width = ("black", 2.2) if degree == "adaptive" else (None, 1.2)
                axes.plot(*zip(*points, strict=True), ".-", label=degree, color=color, lw=width)
            axes.set(title=f"{title}: {label.lower()}", xlabel="load", ylabel="ms", yscale="log")
        line[0].legend(title="workers", fontsize="small")
    figure.savefig(path, dpi=80)


def print_panel(title: str, rows: list[Row]) -> None:
    columns: dict[str, dict[str, str]] = defaultdict(dict)
    for row in rows:
        times = " / ".join(f"{row[key] / 1000:.2f}" for key in FIGURES)
        columns[row["degree"]][f"{row['load']:.0%}"] = times
    markdown.columns(f"{title}: mean / 95th / 99th percentile in ms, by workers", "Load", columns)


def parallelism_part(work: Work) -> None:
    """response time against load on mix5m, by degree: measured, and simulated on more cores"""
    command = [work.binaries / "parallelism", work.index("nostos", "mix5m")]
    output = subprocess.check_output([*command, *query_files(work).values()])
    panels: dict[str, list[Row]] = defaultdict(list)
    alone = []
    for row in map(json.loads, output.splitlines()):
        if row["load"]:
            panels[f"{row['cores']} cores, {row['kind']}"].append(row)
        else:
            times = (f"{row[key]:,.1f} µs" for key in FIGURES)
            alone.append([f"{row['searches']} {row['kind']} ones", row["degree"], *times])
    markdown.table("One at a time", ["Searches", "Workers", *FIGURES.values()], alone)
    for title, rows in panels.items():
        print_panel(title, rows)
    plot(panels, work.folder / "parallelism.png")


def postings_and_time(server: Server, queries: list[str]) -> tuple[int, int, float]:
    """The postings of the queries' words, those that the top ten read, and the mean time in µs."""
    total, read, nanos = 0, 0, 0
    for text in queries:
        for word in set(text.split()):
            body: Row = {"query": {"term": {"text": word}}}
            total += server.connection.call("POST", f"/{INDEX}/_count", body)["count"]
        body = {"query": {"match": {"text": text}}, "_source": False, "track_total_hits": False}
        body |= {"profile": True, "threads": 1}
        replies = [server.connection.call("POST", f"/{INDEX}/_search", body) for _ in range(3)]
        read += replies[0]["profile"]["postings"]
        nanos += min(reply["profile"]["time_in_nanos"] for reply in replies)
    return total, read, nanos / len(queries) / 1000


def rank_part(work: Work) -> None:
    """the postings that a top ten skips on the passages, with their static rank at some weights"""
    own = read_queries(work.corpus("queries"))
    queries, rows = [text for text, tag in own if tag in ("term", "union")], []
    for weight in RANK_WEIGHTS:
        properties = {"text": {"type": "text"}, "rank": {"type": "float"}}
        definition = {
            "settings": {"static_rank": {"field": "rank", "weight": weight}},
            "mappings": {"dynamic": False, "_source": {"enabled": False}, "properties": properties},
        }
        with work.scratch() as scratch:
            (scratch / "mapping.json").write_text(json.dumps(definition))
            index, mapping = scratch / "data" / INDEX, f"--mapping={scratch / 'mapping.json'}"
            run(work.binaries / "idxtool", "build", index, work.corpus("passages"), mapping)
            with serving(work, index.parent) as server:
                total, read, mean = postings_and_time(server, queries)
            size = markdown.megabytes(folder_bytes(index))
        skipped = f"{1 - read / total:.2%}"
        rows.append([str(weight), skipped, f"{read / len(queries):,.0f}", f"{mean:.0f} µs", size])
    header = ["Weight", "Postings skipped", "Postings read per query", "Mean time", "Index"]
    markdown.table(f"Static rank: {len(queries)} terms and unions", header, rows)
