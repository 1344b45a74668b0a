"""Seeded requests on the small catalogue: queries with result options and aggregations."""

from typing import NamedTuple
from urllib.parse import urlencode

from suite.seeded import KEYWORDS, NUMBERS, TEXTS, Draw
from suite.shop import Json

REQUESTS = 2000
DELETES = 10


class Request(NamedTuple):
    # An endpoint of the index, or `scroll` or `pit`, which page through all hits.
    endpoint: str
    body: Json


def sort_key(draw: Draw) -> Json:
    field = draw.one(*KEYWORDS, *NUMBERS, "added", "sale")
    options = draw.some(missing=draw.one("_first", "_last"))
    if field == "sizes":
        options |= draw.some(mode=draw.one("min", "max", "sum", "avg", "median"))
    return {field: {"order": draw.one("asc", "desc"), **options}}


def metric(draw: Draw) -> Json:
    kind = draw.one("min", "max", "sum", "avg", "stats", "value_count", "cardinality")
    if kind == "cardinality":
        return {kind: {"field": draw.one(*KEYWORDS, "stock", "sizes", "sale")}}
    if kind in ("min", "max") and draw.random() < 0.3:
        return {kind: {"field": "added"}}
    return {kind: {"field": draw.choice(NUMBERS), **draw.some(missing=7)}}


def aggregation(draw: Draw, depth: int = 2) -> Json:
    if not depth or draw.random() < 0.25:
        return metric(draw)
    order = {draw.one("_key", "_count"): draw.one("asc", "desc")}
    terms = {"field": draw.one(*KEYWORDS, *NUMBERS, "sale", "added"), "shard_size": 5000}
    cut = draw.randrange(5, 45)
    ranges = [{"to": cut}, {"from": cut, "to": cut * 2, **draw.some(key="mid")}, {"from": cut + 3}]
    steps = {"field": draw.one("stock", "sizes", "weight"), "interval": draw.one(7.5, 10, 25)}
    steps |= draw.some(min_doc_count=1, offset=2, extended_bounds={"min": -20, "max": 120})
    calendar = {"calendar_interval": draw.one("month", "quarter", "year", *["week"] * (depth - 1))}
    dates = {"field": "added", **draw.one(calendar, calendar, {"fixed_interval": "45d"})}
    zone = draw.one("-03:30", "Europe/Athens")
    kinds: list[Json] = [
        {"terms": terms | draw.some(size=draw.randint(1, 20), order=order, min_doc_count=3)},
        {"terms": {"field": draw.choice(KEYWORDS), "shard_size": 5000, **draw.some(missing="N")}},
        {"range": {"field": draw.choice(NUMBERS), "ranges": ranges, **draw.some(keyed=True)}},
        {"histogram": steps},
        {"date_histogram": dates | draw.some(time_zone=zone, format="yyyy-MM-dd", min_doc_count=1)},
        {"filter": draw.query(0)},
    ]
    return draw.choice(kinds) | draw.choice([{}, {"aggs": {"inner": aggregation(draw, depth - 1)}}])


def highlight(draw: Draw) -> Json:
    """Of whole values, since each server cuts fragments in its own way."""
    tags = draw.one({}, {"pre_tags": ["["], "post_tags": ["]"]})
    return {"fields": {field: {} for field in TEXTS}, "number_of_fragments": 0, **tags}


def seeded(number: int) -> Request:
    draw = Draw(number)
    if number >= REQUESTS - DELETES:
        few = {"bool": {"filter": [draw.query(0), {"term": {"tags": draw.word()}}]}}
        return Request("_delete_by_query?refresh=true", {"query": few})
    query, sort = {"query": draw.query()}, draw.several(lambda: sort_key(draw), 2)
    page = draw.some(size=draw.randrange(40), track_total_hits=draw.one(True, False, 50))
    page |= draw.some(**{"from": draw.randrange(30)})
    aggs = {"aggs": {f"a{n}": aggregation(draw) for n in range(draw.randint(1, 2))}}
    after = draw.one(*KEYWORDS, "price", "stock", "serial")
    later = {"sort": [{after: draw.one("asc", "desc")}, "sku"]}
    source = draw.one(False, ["name", "maker.*"], "s*", {"excludes": ["about", "*.country"]})
    url = urlencode({"q": draw.lucene_syntax(), "df": draw.choice(TEXTS)})
    analyzed = {"text": draw.words(12), "analyzer": draw.one("standard", "english", "whitespace")}
    weighted: list[tuple[int, str, Json]] = [
        (30, "_search", query | page),
        (10, "_search", query | page | {"sort": sort} | draw.some(track_scores=True)),
        (2, "_search", query | {"sort": draw.one(["_doc"], [sort[0], "_score"])}),
        (4, "_search", query | later | {"search_after": [draw.value(after), "1500"]}),
        (22, "_search", query | aggs | {"size": draw.one(0, 3)}),
        (4, "_search", query | aggs | {"post_filter": draw.query(0)}),
        (3, "_search", query | {"min_score": draw.uniform(0.2, 4)} | draw.some(**aggs)),
        (3, "_search", query | {"_source": source}),
        (9, "_search", {"query": draw.query(1), "highlight": highlight(draw)}),
        (2, "_search", query | {"explain": True}),
        (3, f"_search?{url}", {}),
        (2, "_count", query),
        (2, "_msearch", {"searches": [query | page, query | aggs]}),
        (1, "_analyze", analyzed),
        (3, draw.one("scroll", "pit"), query | {"sort": [*sort, "sku"], "_source": False}),
    ]
    _, endpoint, body = draw.choices(weighted, [weight for weight, _, _ in weighted])[0]
    return Request(endpoint, body)
