"""The size of an index, and what it costs to build."""

import statistics

from race import read_queries
from suite import markdown
from suite.markdown import megabytes
from suite.process import one_core, run
from suite.work import MIX_DOCUMENTS, Work, folder_bytes

COLD_START_QUERIES = 50


def size_part(work: Work) -> None:
    """index bytes, against plain Lucene's"""
    results = {}
    for corpus in work.corpora:
        ours, theirs = (folder_bytes(work.index(name, corpus)) for name in ("nostos", "lucene"))
        results[corpus] = {
            "nostos": megabytes(ours),
            "lucene": megabytes(theirs),
            "nostos / lucene": f"{ours / theirs:.2f}x",
        }
    markdown.columns("Index size", "With ids, without sources", results)


def build_seconds(work: Work, engine: str, corpus: str) -> float:
    source = work.corpus(corpus)
    with work.scratch() as scratch:
        # A first, tiny build compiles the peer if need be, outside the timing.
        (scratch / "tiny.jsonl").write_text('{"id": "1", "text": "one"}\n')
        run(*work.driver(engine), "index", scratch / "tiny.jsonl", scratch / "tiny-index")
        with one_core():
            return run(*work.driver(engine), "index", source, scratch / "index").cpu_seconds


def build_part(work: Work) -> None:
    """CPU time to build one segment on one core, against tantivy's"""
    results = {}
    for corpus in work.corpora:
        ours, theirs = (build_seconds(work, name, corpus) for name in ("nostos", "tantivy"))
        results[corpus] = {
            "nostos": f"{ours:.1f} s",
            "tantivy": f"{theirs:.1f} s",
            "tantivy / nostos": f"{theirs / ours:.2f}x",
        }
    markdown.columns("Building on one core", "CPU time", results)


def scale_part(work: Work) -> None:
    """`idxtool build` on 1M, 2M and 5M documents, and `idxtool search` from process start"""
    idxtool, results = work.binaries / "idxtool", {}
    queries = [text for text, _ in read_queries(work.corpus("queries"))[:COLD_START_QUERIES]]
    for corpus in MIX_DOCUMENTS:
        with work.scratch() as scratch:
            index = scratch / "index"
            cost = run(idxtool, "build", index, work.corpus(corpus))
            searches = [run(idxtool, "search", index, q, silent=True).seconds for q in queries]
            millions = work.count(corpus) / 1e6
            results[corpus] = {
                "Build": f"{cost.seconds:.1f} s",
                "Build, per million documents": f"{cost.seconds / millions:.1f} s",
                "CPU time, per million documents": f"{cost.cpu_seconds / millions:.1f} s",
                "Peak resident memory": megabytes(cost.peak_bytes),
                "Index, with sources": megabytes(folder_bytes(index)),
                "Search from process start, median": f"{statistics.median(searches) * 1e3:.1f} ms",
                f"The same, slowest of {len(searches)}": f"{max(searches) * 1e3:.1f} ms",
            }
    markdown.columns("Scale", "`idxtool`, default settings, all cores", results)
