"""Prints results. Standard output holds nothing else, so it can be pasted into a document."""

from collections.abc import Iterable, Sequence


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """The first column is aligned left, and the figures right."""
    rule = ["---", *["--:"] * (len(header) - 1)]
    lines = ("| " + " | ".join(row) + " |" for row in [header, rule, *rows])
    print(f"### {title}", "", *lines, "", sep="\n", flush=True)


def columns(title: str, corner: str, results: dict[str, dict[str, str]]) -> None:
    """One column for each of `results`, which gives its figures by the labels of their rows."""
    labels = dict.fromkeys(label for column in results.values() for label in column)
    rows = ([label, *(column.get(label, "") for column in results.values())] for label in labels)
    table(title, [corner, *results], rows)


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.1f} MB"
