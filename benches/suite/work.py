"""The work folder: corpora and indexes, each made when it is first needed."""

import itertools
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from suite.process import run

BENCHES = Path(__file__).resolve().parent.parent
# Each mix corpus is the start of the largest.
MIX_DOCUMENTS = {"mix1m": 1_000_000, "mix2m": 2_000_000, "mix5m": 5_000_000}
# A peer's folder in `peers`, and its options for indexing.
PEERS = {
    "lucene": ["lucene"],
    "lucene-bp": ["lucene", "--bp"],
    "tantivy": ["tantivy"],
    "seekstorm": ["seekstorm", "--ngrams"],
}
FRAGMENTS = 10


def folder_bytes(folder: Path) -> int:
    """Files may vanish meanwhile, since a server merges."""
    total = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):
            total += path.stat().st_size if path.is_file() else 0
    return total


@dataclass
class Work:
    """The options of `run.py`, which describes them."""

    folder: Path
    binaries: Path
    game_queries: Path | None
    site: Path | None
    collection: Path | None
    corpora: list[str]
    engines: list[str]
    rounds: int
    warmup: float
    lucene_warmup: float
    fault_minutes: float
    keep_index: bool
    built: set[Path] = field(default_factory=set)

    def corpus(self, name: str) -> Path:
        """The file of `plain`, `queries` or a mix corpus."""
        path = self.folder / "corpus" / f"{name}.jsonl"
        if path.exists():
            return path
        path.parent.mkdir(parents=True, exist_ok=True)
        with self.scratch() as scratch:
            if name in MIX_DOCUMENTS and name != "mix5m":
                with self.corpus("mix5m").open("rb") as mix, (scratch / name).open("wb") as out:
                    out.writelines(itertools.islice(mix, MIX_DOCUMENTS[name]))
                return (scratch / name).rename(path)
            size = str(MIX_DOCUMENTS["mix5m"])
            run(sys.executable, BENCHES / "make_text.py", scratch, "--mix", size)
            (scratch / "mix.jsonl").rename(scratch / "mix5m.jsonl")
            for made in list(scratch.iterdir()):
                made.rename(path.parent / made.name)
        return path

    def count(self, corpus: str) -> int:
        with self.corpus(corpus).open("rb") as lines:
            return sum(1 for _ in lines)

    def driver(self, engine: str) -> list[str]:
        """The program that indexes and serves for an engine."""
        if engine in PEERS:
            return [str(BENCHES / "peers" / PEERS[engine][0] / "run")]
        kernels = ["env", "NOSTOS_KERNELS=avx2"] if engine == "nostos-avx2" else []
        return [*kernels, str(self.binaries / "race-driver")]

    def index(self, engine: str, corpus: str, fragments: bool = False) -> Path:
        """A peer's index is built once. Ours is built once in each run, as the code changes."""
        engine = engine if engine in PEERS else "nostos"
        path = self.folder / "indexes" / f"{engine}-{corpus}{'-fragments' * fragments}"
        if path.exists() and (engine in PEERS or self.keep_index or path in self.built):
            return path
        options = PEERS.get(engine, [])[1:]
        if fragments:
            options = ["--fragments", str(-(-self.count(corpus) // FRAGMENTS))]
        with self.scratch() as scratch:
            run(*self.driver(engine), "index", self.corpus(corpus), scratch / "index", *options)
            shutil.rmtree(path, ignore_errors=True)
            path.parent.mkdir(exist_ok=True)
            self.built.add((scratch / "index").rename(path))
        return path

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A temporary folder, on the same disk as the rest."""
        with tempfile.TemporaryDirectory(prefix="scratch-", dir=self.folder) as folder:
            Path(folder).chmod(0o755)  # OpenSearch may run as another user.
            yield Path(folder)
