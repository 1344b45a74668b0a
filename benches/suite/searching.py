"""The race on one core, and the check of its answers."""

import statistics
import sys
from pathlib import Path

from race import COMMANDS, Contestant, Query, Report, Row, race, read_queries
from suite import markdown
from suite.process import one_core, run
from suite.work import Work

LETTERS = {"lucene": "L", "lucene-bp": "B", "tantivy": "T", "seekstorm": "S"}
ONE_WORD, LONG_UNION, MIXED = "one word", "OR, 6+ words", "`+a b`, `+a -b`"
CLASSES = [ONE_WORD, "OR, own", "OR, game", LONG_UNION, "AND, own", "AND, game"]
CLASSES += ["phrase, own", "phrase, game", MIXED]

# A cell of the table, and the fastest rival's time there over ours.
Ratios = list[tuple[Row, float]]


def query_files(work: Work) -> dict[str, Path]:
    game = {"game": work.game_queries} if work.game_queries else {}
    return {"own": work.corpus("queries"), **game}


def classify(text: str, tag: str, file: str) -> str:
    if tag == "union":
        return LONG_UNION if len(text.split()) >= 6 else f"OR, {file}"
    if tag in ("intersection", "two-phase-critic"):
        return f"AND, {file}"
    return {"term": ONE_WORD, "phrase": f"phrase, {file}"}.get(tag, MIXED)


def race_on(work: Work, corpus: str, engines: list[str], fragments: bool) -> Report:
    """Races all engines at once. They have to agree on each count, bar SeekStorm, which is off."""
    queries = [
        Query(text, classify(text, tag, file))
        for file, path in query_files(work).items()
        for text, tag in read_queries(path)
    ]
    contestants = [
        Contestant(
            engine,
            [*work.driver(engine), "serve", str(work.index(engine, corpus, fragments))],
            work.lucene_warmup if engine.startswith("lucene") else work.warmup,
        )
        for engine in engines
    ]
    with one_core():
        report = race(contestants, queries, COMMANDS, work.rounds)
    for mismatch in report.mismatches:
        if len({count for name, count in mismatch.counts.items() if name != "seekstorm"}) > 1:
            sys.exit(f"the engines disagree: {mismatch}")
    return report


def mean_us(row: Row, engine: str) -> float:
    return row.mean_us[engine] or sys.exit(f"{engine} does not support {row.command}")


def print_cells(title: str, report: Report, ours: str, rivals: list[str]) -> Ratios:
    ratios, cells = [], {kind: [kind] for kind in CLASSES}
    for row in report.rows:
        theirs, rival = min((mean_us(row, rival), rival) for rival in rivals)
        mine = mean_us(row, ours)
        ratios.append((row, theirs / mine))
        cells[row.kind].append(f"{mine:.1f} / {theirs:.0f} {LETTERS[rival]} = {theirs / mine:.1f}")
    key = ", ".join(f"{LETTERS[rival]} {rival}" for rival in rivals)
    rows = [row for row in cells.values() if len(row) > 1]
    markdown.table(f"{title}: mean µs, {ours} / fastest of {key}", ["Class", *COMMANDS], rows)
    return ratios


def summarise(label: str, ratios: Ratios) -> dict[str, str]:
    """The worst cell is not looked for in single-word COUNT, which times little but the pipe."""
    telling = [
        (row, ratio) for row, ratio in ratios if (row.kind, row.command) != (ONE_WORD, "COUNT")
    ]
    row, worst = min(telling, key=lambda cell: cell[1])
    mean = statistics.geometric_mean(ratio for _, ratio in ratios)
    cell = f"{row.kind}, {row.command}"
    return {
        f"{label}: geometric mean": f"{mean:.2f}x",
        f"{label}: worst cell, single-word COUNT aside": f"{worst:.2f}x ({cell})",
    }


def print_race(title: str, report: Report) -> dict[str, str]:
    """Prints a table for each pairing, and returns their summaries."""
    engines = list(report.floor_us)
    summary: dict[str, str] = {}
    exact = [engine for engine in engines if engine in LETTERS and engine != "seekstorm"]
    pairings = [("nostos", exact), ("nostos", ["seekstorm"]), ("nostos-avx2", exact)]
    for ours, rivals in pairings:
        if rivals and {ours, *rivals} <= set(engines):
            label = f"{ours} against {' and '.join(rivals)}"
            summary |= summarise(label, print_cells(title, report, ours, rivals))
    floors = ", ".join(f"{name} {floor:.1f}" for name, floor in report.floor_us.items())
    return summary | {"Pipe round trip in each time, µs": floors}


def race_part(work: Work) -> None:
    """query times on one segment, against Lucene with BP, tantivy and SeekStorm"""
    results = {c: print_race(c, race_on(work, c, work.engines, False)) for c in work.corpora}
    markdown.columns("The race", "Speed", results)


def fragments_part(work: Work) -> None:
    """the race with ten segments and every tenth document deleted, against Lucene and tantivy"""
    wanted = {engine.removesuffix("-bp") for engine in work.engines}
    engines: list[str] = [engine for engine in ("nostos", "lucene", "tantivy") if engine in wanted]
    results = {
        corpus: print_race(f"{corpus} in fragments", race_on(work, corpus, engines, True))
        for corpus in work.corpora
    }
    markdown.columns("The race with ten segments and 10% deleted", "Speed", results)


def indexes_part(work: Work) -> None:
    """only makes the corpora and the race's indexes, so that later runs are short"""
    for corpus in work.corpora:
        for engine in work.engines:
            work.index(engine, corpus)


def answers_part(work: Work) -> None:
    """every query's ids, scores and counts, against the brute-force scorer"""
    files, results = query_files(work).values(), {}
    count = sum(len(read_queries(path)) for path in files)
    for corpus in work.corpora:
        index = work.index("nostos", corpus)
        run(work.binaries / "check-answers", work.corpus(corpus), index, *files)
        results[corpus] = {"Queries that match, with each set of kernels": f"all {count:,}"}
    markdown.columns("Answers", "Against the brute-force scorer", results)
