"""A catalogue of 1M products, whose texts are the passages of `plain`, and searches for it."""

import json
import random
from collections import defaultdict
from pathlib import Path
from typing import Any

from race import read_queries
from suite.work import Work
from suite.workload import shuffled

Json = dict[str, Any]

MAPPINGS = {
    "dynamic": False,
    "properties": {
        "text": {"type": "text", "analyzer": "standard"},
        "brand": {"type": "keyword"},
        "tags": {"type": "keyword"},
        "price": {"type": "double"},
        "stock": {"type": "integer"},
        "added": {"type": "date"},
    },
}
BRANDS = {"terms": {"field": "brand"}}
AGGREGATIONS: dict[str, Json] = {
    "terms": BRANDS,
    "terms of arrays": {"terms": {"field": "tags"}},
    "terms with avg": {**BRANDS, "aggs": {"b": {"avg": {"field": "price"}}}},
    "date_histogram": {"date_histogram": {"field": "added", "calendar_interval": "month"}},
    "range": {"range": {"field": "price", "ranges": [{"to": 50}, {"from": 50, "to": 500}]}},
    "stats": {"stats": {"field": "price"}},
    "cardinality": {"cardinality": {"field": "stock"}},
}


def products(work: Work) -> Path:
    path = work.folder / "corpus" / "shop.jsonl"
    if path.exists():
        return path
    draw = random.Random(1).random
    with work.corpus("plain").open() as lines, work.scratch() as scratch:
        with (scratch / "shop").open("w") as out:
            for number, line in enumerate(lines):
                product = {
                    "id": str(number),
                    "text": json.loads(line)["text"],
                    "brand": f"b{int(1000 ** draw())}",
                    "tags": [f"t{int(200 ** draw())}" for _ in range(1 + number % 3)],
                    "price": round(1000 ** draw(), 2),
                    "stock": int(500 * draw()),
                    "added": 1_600_000_000_000 + int(1e11 * draw()),
                }
                print(json.dumps(product), file=out)
        return (scratch / "shop").rename(path)


def text_query(text: str) -> Json:
    """A query of the race: a phrase, an intersection or a union."""
    if text.startswith('"'):
        return {"match_phrase": {"text": text.strip('"')}}
    operator = "and" if text.startswith("+") else "or"
    return {"match": {"text": {"query": text.replace("+", ""), "operator": operator}}}


def searches(work: Work) -> dict[str, list[Json]]:
    """Each kind of search, once for each of the corpus's own queries."""
    draw = random.Random(2)
    orders = [[{"price": "asc"}], [{"added": "desc"}], [{"stock": "desc"}, {"price": "asc"}]]
    facets = {"brands": BRANDS, "prices": {"histogram": {"field": "price", "interval": 100}}}
    kinds: dict[str, list[Any]] = defaultdict(list)
    for text, _ in shuffled(read_queries(work.corpus("queries"))):
        query, low = text_query(text), draw.randrange(1, 100)
        price = {"range": {"price": {"gte": low, "lt": low * draw.randrange(2, 10)}}}
        tag = {"term": {"tags": f"t{int(200 ** draw.random())}"}}
        filters = draw.choice([[price], [tag], [price, tag]])
        word = max(text.replace("+", "").strip('"').split(), key=len)
        slip = draw.randrange(len(word))
        typo = word[:slip] + draw.choice("aeinst") + word[slip + 1 :]
        for kind, body in {
            "plain": {"query": query},
            "filtered": {"query": {"bool": {"must": query, "filter": filters}}},
            "sorted": {"query": query, "sort": draw.choice(orders)},
            "faceted": {"query": query, "aggs": facets},
            "highlighted": {"query": query, "highlight": {"fields": {"text": {}}}},
            "prefix": {"query": {"prefix": {"text": word[: draw.randrange(3, 6)]}}},
            "fuzzy": {"query": {"match": {"text": {"query": typo, "fuzziness": "AUTO"}}}},
        }.items():
            kinds[kind].append(body)
    return kinds
