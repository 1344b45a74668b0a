"""The peers of the vector race. Each imports its library when it is used: their runtimes clash."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float32]
Rows = NDArray[np.intp]
Search = Callable[[Matrix], Rows]
# From an effort (lists to probe, or a graph's beam beyond K) and a number of vectors to rescore.
Tuner = Callable[[int, int], Search]

K = 10


@dataclass(frozen=True)
class Approximate:
    """`build` returns the function that saves the index in a folder, and `load` reads it."""

    build: Callable[[Matrix], Callable[[Path], object]]
    load: Callable[[Matrix, Path], Tuner]
    reranks: Sequence[int] = (0,)


def lists(base: Matrix) -> int:
    return int(2 ** round(np.log2(2 * len(base) ** 0.5)))


def simsimd_scan(base: Matrix) -> Search:
    simsimd = import_module("simsimd")

    def best(row: Matrix) -> Rows:
        # Any K-th best of a prefix is a valid cut-off, and saves a full partition.
        kept = np.flatnonzero(row >= np.partition(row[: len(row) // 32 + K], -K)[-K])
        return kept[np.argsort(-row[kept])[:K]]

    def search(queries: Matrix) -> Rows:
        scores = simsimd.cdist(queries, base, "dot", threads=1, out_dtype="float32")
        return np.array([best(row) for row in np.asarray(scores)])

    return search


def faiss_flat(base: Matrix, panorama: bool = False) -> Search:
    faiss, dims = import_module("faiss"), base.shape[1]
    index = faiss.IndexFlatIP(dims)
    if panorama:
        pruned = faiss.IndexFlatL2Panorama(dims, 8, 512)
        index = faiss.IndexPreTransform(faiss.PCAMatrix(dims, dims), pruned)
        index.train(base[:50_000])
    index.add(base)
    return lambda queries: index.search(queries, K)[1]


def faiss_approximate(recipe: str, reranks: Sequence[int] = (0,)) -> Approximate:
    def build(base: Matrix) -> Callable[[Path], object]:
        faiss, dims = import_module("faiss"), base.shape[1]
        index = faiss.index_factory(dims, recipe.format(lists=lists(base), half=dims // 2))
        if "HNSW" in recipe:
            index.hnsw.efConstruction = 100
        index.train(base[: 40 * lists(base)])
        index.add(base)
        return lambda folder: faiss.write_index(index, str(folder / "index"))

    def load(base: Matrix, folder: Path) -> Tuner:
        faiss = import_module("faiss")
        inner = faiss.read_index(str(folder / "index"))
        index = faiss.IndexRefineFlat(inner, faiss.swig_ptr(base)) if reranks[0] else inner

        def tune(effort: int, rerank: int) -> Search:
            if "HNSW" in recipe:
                inner.hnsw.efSearch = K - 1 + effort
            else:
                faiss.extract_index_ivf(inner).nprobe = effort
            if rerank:
                index.k_factor = rerank / K
            return lambda queries: index.search(queries, K)[1]

        return tune

    return Approximate(build, load, reranks)


def rabitq(graph: bool) -> Approximate:
    name = "SymqgIndex" if graph else "IvfIndex"

    def build(base: Matrix) -> Callable[[Path], object]:
        kind, dims = getattr(import_module("rabitqlib"), name), base.shape[1]
        index = kind(dims, seed=1) if graph else kind(dims, lists(base), nbits=32, seed=1)
        index.train(base[: 40 * lists(base)])
        index.add(base)
        return lambda folder: index.save(str(folder / "index"))

    def load(_: Matrix, folder: Path) -> Tuner:
        kind = getattr(import_module("rabitqlib"), name)
        index, offset = kind.load(str(folder / "index")), K - 1 if graph else 0
        return lambda effort, _: lambda q: index.search(q, K, effort + offset, num_threads=1)[0]

    return Approximate(build, load)


def build_scann(base: Matrix) -> Callable[[Path], object]:
    angular = bool(base.min() < 0)  # Pixel vectors all point one way, so they get L2.
    measure = "dot_product" if angular else "squared_l2"
    builder = import_module("scann").scann_ops_pybind.builder(base, K, measure)
    builder.set_n_training_threads(1)
    sample = 40 * lists(base)
    builder.tree(
        lists(base), 1, training_sample_size=sample, spherical=angular, quantize_centroids=True
    )
    builder.score_ah(2, anisotropic_quantization_threshold=0.2 if angular else float("nan"))
    index = builder.reorder(100).build()
    return lambda folder: index.serialize(str(folder))


def load_scann(base: Matrix, folder: Path) -> Tuner:
    index = import_module("scann").scann_ops_pybind.load_searcher(str(folder))

    def tune(effort: int, rerank: int) -> Search:
        knobs = (K, rerank, min(effort, lists(base)))
        return lambda q: (
            index.search(q[0], *knobs) if len(q) == 1 else index.search_batched(q, *knobs)
        )[0]

    return tune


EXACT: dict[str, Callable[[Matrix], Search]] = {
    "faiss-flat": faiss_flat,
    "faiss-panorama": partial(faiss_flat, panorama=True),
    "simsimd": simsimd_scan,
}
APPROXIMATE = {
    "rabitqlib-ivf": rabitq(graph=False),
    "faiss-ivf-pqfs": faiss_approximate("IVF{lists},PQ{half}x4fs", (40, 120)),
    "faiss-ivf-rabitqfs": faiss_approximate("RR,IVF{lists},RaBitQfs", (40, 120)),
    "scann": Approximate(build_scann, load_scann, (30, 100)),
    "faiss-hnsw": faiss_approximate("HNSW16"),
    "faiss-hnsw-sq8": faiss_approximate("HNSW16,SQ8"),
    "rabitqlib-symqg": rabitq(graph=True),
}
