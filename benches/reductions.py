#!/usr/bin/env python3
"""Measures `idxtool reduce`, and prints the results as Markdown.

    pip install numpy scikit-learn
    benches/reductions.py WORK --vectors DIR/SET --collection DIR

SET is from make_vectors.py, and the collection is in BEIR's layout. Times are CPU time.
"""

import argparse
import json
import resource
import shutil
import subprocess
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from scipy import linalg, sparse
from sklearn.cluster import KMeans
from sklearn.decomposition import NMF, PCA, TruncatedSVD
from sklearn.preprocessing import normalize

from suite.markdown import megabytes, table
from suite.work import BENCHES, folder_bytes

# NumPy's or, for text, SciPy's, which has no types.
Matrix: TypeAlias = np.ndarray[Any, Any] | sparse.csr_array

METHODS = ["qr", "svd", "cov", "nmf", "cluster"]
VECTOR_RANKS = [32, 64, 128]
TEXT_RANKS = [50, 100, 200]
# More rows than the iterative methods sample, so that their last passes count too.
COMPARED_ROWS, COMPARED_RANK = 20_000, 32


@dataclass
class Bench:
    scratch: Path
    binaries: Path
    vectors: Path
    collection: Path

    def tool(self, *arguments: str | Path | int, given: str | None = None) -> str:
        command = [str(self.binaries / "idxtool"), *map(str, arguments)]
        return subprocess.run(
            command, input=given, stdout=subprocess.PIPE, text=True, check=True
        ).stdout

    def build(self, source: Path, properties: dict[str, Any]) -> Path:
        index, mapping = self.scratch / "index", self.scratch / "mapping.json"
        shutil.rmtree(index, ignore_errors=True)
        mapping.write_text(json.dumps({"mappings": {"properties": properties}}))
        self.tool("build", index, source, "--mapping", mapping)
        return index

    def reduce(
        self, index: Path, field: str, method: str, dims: int
    ) -> tuple[Path, dict[str, Any]]:
        """The new index and the tool's report, with the CPU time."""
        new = self.scratch / "reduced"
        shutil.rmtree(new, ignore_errors=True)
        before = children_seconds()
        flags = ["--field", field, "--method", method, "--dims", str(dims), "--json"]
        report = json.loads(self.tool("reduce", index, new, *flags))
        return new, report | {"cpu": children_seconds() - before}


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def vectors_part(bench: Bench) -> None:
    """Recall, size and time for each method at three ranks."""
    base, queries, truth = (Path(f"{bench.vectors}.{p}.npy") for p in ("base", "queries", "truth"))
    index, nearest = bench.build(base, {}), [set(row[:10]) for row in np.load(truth).tolist()]

    def recall(folder: Path) -> str:
        lines = [line.split() for line in bench.tool("run", folder, queries, "-k", 10).splitlines()]
        return f"{sum(int(line[2]) in nearest[int(line[0])] for line in lines) / len(lines):.3f}"

    rows = [["none", "", "", recall(index), "", megabytes(folder_bytes(index)), ""]]
    is_signed = np.load(base, mmap_mode="r").min() < 0
    for method in (method for method in METHODS if method != "nmf" or not is_signed):
        for dims in VECTOR_RANKS:
            new, report = bench.reduce(index, "vector", method, dims)
            kept, own = f"{report['variance_kept']:.1%}", f"{report['recall']:.3f}"
            size, seconds = megabytes(report["bytes"]), f"{report['cpu']:.1f} s"
            rows.append([method, str(dims), kept, recall(new), own, size, seconds])
    header = ["Method", "Rank", "Variance kept", "Recall@10", "As reported", "Size", "CPU time"]
    table(f"Reducing {bench.vectors.name}", header, rows)


def reference(method: str, matrix: Matrix, dims: int) -> float:
    """The Frobenius norm of what SciPy's or scikit-learn's model misses."""
    dense = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
    if method == "nmf":
        return float(NMF(dims, random_state=0).fit(matrix).reconstruction_err_)
    if method == "cluster":
        return float(KMeans(dims, random_state=0).fit(matrix).inertia_ ** 0.5)
    if method == "qr":
        return float(np.linalg.norm(linalg.qr(dense.T, mode="r", pivoting=True)[0][dims:]))
    model = TruncatedSVD(dims, algorithm="arpack") if method == "svd" else PCA(dims, random_state=0)
    return float(np.linalg.norm(dense - model.inverse_transform(model.fit_transform(matrix))))


def term_matrix(texts: list[str]) -> Matrix:
    """As `idxtool reduce` weighs the terms of the analyzer `whitespace`."""
    counts = [Counter(text.split()) for text in texts if text.split()]
    holders = Counter(term for count in counts for term in count)
    columns = {term: column for column, term in enumerate(holders)}
    matrix = sparse.lil_array((len(counts), len(columns)))
    for row, count in enumerate(counts):
        for term, tf in count.items():
            matrix[row, columns[term]] = (1 + np.log(tf)) * np.log(1 + len(texts) / holders[term])
    return normalize(matrix.tocsr())


def errors_part(bench: Bench) -> None:
    """Each method's reconstruction error, beside SciPy's or scikit-learn's on the same rows."""
    vectors = np.load(f"{bench.vectors}.base.npy", mmap_mode="r")[:COMPARED_ROWS]
    # Among rows of one length, rounding would decide which QR takes as its first pivot.
    vectors = vectors * np.random.default_rng(1).uniform(1, 1.01, (len(vectors), 1))
    np.save(bench.scratch / "rows.npy", vectors)
    lengths = {"vector": {"type": "dense_vector", "similarity": "l2_norm"}}
    corpus = bench.collection / "corpus.jsonl"
    texts = [json.loads(line)["text"] for line in corpus.read_text().splitlines()]
    words = {"text": {"type": "text", "analyzer": "whitespace"}}
    cases = [
        (bench.vectors.name, bench.scratch / "rows.npy", "vector", lengths, vectors),
        (bench.collection.name, corpus, "text", words, term_matrix(texts)),
    ]
    rows = []
    warnings.filterwarnings("ignore", message="Maximum number of iterations")
    for name, source, field, properties, matrix in cases:
        index = bench.build(source, properties)
        for method in (method for method in METHODS if method != "nmf" or matrix.min() >= 0):
            ours = bench.reduce(index, field, method, COMPARED_RANK)[1]["reconstruction_error"]
            theirs = reference(method, matrix, COMPARED_RANK) / float((matrix**2).sum()) ** 0.5
            rows.append([name, method, f"{ours:.4f}", f"{theirs:.4f}", f"{ours / theirs - 1:+.2%}"])
    header = ["Rows", "Method", "Nostos", "Reference", "Difference"]
    table(f"Reconstruction error at rank {COMPARED_RANK}", header, rows)


def relevance_part(bench: Bench) -> None:
    """nDCG@10 for BM25, for each reduction of the text, and for the two fused."""
    index = bench.build(bench.collection, {"text": {"type": "text", "analyzer": "english"}})
    qrels = next(bench.collection.glob("qrels.tsv"), bench.collection / "qrels" / "test.tsv")

    def ndcg(folder: Path, rank: str) -> str:
        run = bench.tool("run", folder, bench.collection, "--field=text", "-k100", "--rank", rank)
        return bench.tool("eval", "-", qrels, "-m", "nDCG@10", given=run).split()[-1]

    rows = [["BM25 alone", "", "", ndcg(index, "bm25"), "", megabytes(folder_bytes(index)), ""]]
    for method in METHODS:
        for dims in TEXT_RANKS:
            new, report = bench.reduce(index, "text", method, dims)
            scores = [f"{report['recall']:.3f}", ndcg(new, "knn"), ndcg(new, "rrf")]
            costs = [megabytes(report["bytes"]), f"{report['cpu']:.1f} s"]
            rows.append([method, str(dims), *scores, *costs])
    header = ["Method", "Rank", "Recall@10", "nDCG@10", "Fused with BM25", "Size", "CPU time"]
    table(f"Reducing the text of {bench.collection.name}", header, rows)


PARTS: dict[str, Callable[[Bench], None]] = {
    "vectors": vectors_part,
    "errors": errors_part,
    "relevance": relevance_part,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("work", type=Path, metavar="WORK", help="a folder outside the checkout")
    add("--vectors", type=Path, required=True, metavar="DIR/SET")
    add("--collection", type=Path, required=True, metavar="DIR")
    add("--binaries", type=Path, default=BENCHES.parent / "target" / "release", metavar="DIR")
    add("--parts", nargs="+", choices=list(PARTS), default=list(PARTS))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.work) as scratch:
        for part in options.parts:
            PARTS[part](Bench(Path(scratch), options.binaries, options.vectors, options.collection))


if __name__ == "__main__":
    main()
