"""Sends the same seeded requests to `nostosd` and to OpenSearch, and compares the replies."""

import hashlib
import json
import math
import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from http.client import HTTPConnection
from typing import Any

from suite.client import TIMEOUT_SECONDS, send_all
from suite.markdown import table
from suite.seeded import DOCUMENTS, INDEX_BODY, catalogue
from suite.seeded_requests import REQUESTS, Request, seeded
from suite.server import INDEX, serving
from suite.shop import Json
from suite.work import Work
from suite.workload import bulks

SCORE_TOLERANCE, SUM_TOLERANCE = 1e-5, 1e-9
PAGE = 400
ANSWERS = {"hits", "aggregations", "count", "responses", "tokens", "deleted", "pages", "error"}
RANKING = r"_score:|_explanation|only we have"
# Patterns for a request and for its difference. docs/from-elasticsearch.md explains each.
DELIBERATE = {
    "Sort value of `_doc`": (r'"sort": \["_doc"\]', r"\.sort: '0*(\d+)' against \1$"),
    "Sort value of a missing integer": ("", r"\.sort: -?922337203685477580. against -?214748364.$"),
    "Ties of a range": (r'{"query": {"range".*hits": (50|false)', r"hits\._(id|source)"),
    "Total of `exists`": (r'{"query": {"exists": {"field": "(about|name.stems)', r"total.value:"),
    "`sum_other_doc_count`": (r'"min_doc_count": 3', r"\.sum_other_doc_count:"),
    "Score of `terms` on a boolean": (r'"terms": {"sale"', RANKING),
    "Fuzzy words that share a term": (r'"query": "\w+ \w+", "fuzziness"', RANKING),
    "Highlights with slop": (r'"slop"', r"\.highlight\."),
}


def post(port: int, path: str, *lines: Json) -> Json:
    text = "".join(json.dumps(line) + "\n" for line in lines)
    with closing(HTTPConnection("127.0.0.1", port, TIMEOUT_SECONDS)) as connection:
        connection.request("POST", path, text, {"Content-Type": "application/json"})
        return dict(json.load(connection.getresponse()))


def pages(port: int, engine: str, request: Request) -> Iterator[Json]:
    """All hits of a scroll or a point in time, for which the servers have different paths."""
    body, path = request.body | {"size": PAGE}, f"/{INDEX}/_search?scroll=5m"
    if request.endpoint == "pit":
        opener = "_pit" if engine == "nostos" else "_search/point_in_time"
        opened = post(port, f"/{INDEX}/{opener}?keep_alive=5m")
        body, path = body | {"pit": {"id": opened.get("id") or opened["pit_id"]}}, "/_search"
    while hits := (reply := post(port, path, body))["hits"]["hits"]:
        yield {"total": reply["hits"]["total"], "ids": [hit["_id"] for hit in hits]}
        if request.endpoint == "pit":
            body["search_after"] = hits[-1]["sort"]
        else:
            body, path = {"scroll_id": reply["_scroll_id"], "scroll": "5m"}, "/_search/scroll"


def ask(port: int, engine: str, request: Request) -> Json:
    if request.endpoint in ("scroll", "pit"):
        return {"pages": list(pages(port, engine, request))}
    header = {"index": INDEX}
    lines = [line for body in request.body.get("searches", []) for line in (header, body)]
    return post(port, f"/{INDEX}/{request.endpoint}", *(lines or [request.body]))


def replies(work: Work, engine: str, requests: list[Request]) -> list[Json]:
    products = [(key, json.dumps(source).encode() + b"\n") for key, source in catalogue().items()]
    with work.scratch() as scratch, serving(work, scratch / "data", engine) as server:
        server.connection.call("PUT", f"/{INDEX}", INDEX_BODY)
        send_all(server.port, bulks(products), 1)
        server.expect_count(INDEX, DOCUMENTS)
        return [ask(server.port, engine, request) for request in requests]


def recorded(work: Work, requests: list[Request]) -> list[Json]:
    """OpenSearch's replies. It is asked again only when the documents or the requests change."""
    key = hashlib.sha256(json.dumps([INDEX_BODY, catalogue(), requests]).encode()).hexdigest()
    path = work.folder / f"opensearch-replies-{key[:16]}.json"
    if not path.exists():
        path.write_text(json.dumps(replies(work, "opensearch", requests)))
    return list(json.loads(path.read_text()))


def close(ours: float, theirs: float, tolerance: float = SCORE_TOLERANCE) -> bool:
    return math.isclose(ours, theirs, rel_tol=tolerance, abs_tol=tolerance)


def hit_differences(ours: list[Json], theirs: list[Json], at: str) -> Iterator[str]:
    """Hits whose scores all but tie may change places, also with those beyond the page."""
    keys = [[{k: hit.get(k) for k in ("_score", "sort")} for hit in h] for h in (ours, theirs)]
    yield from differences(keys[0], keys[1], f"{at}.ranks")
    scores = [hit["_score"] for hit in ours + theirs]
    by_id = {hit["_id"]: hit for hit in theirs}
    for our, their in zip(ours, theirs, strict=False):
        if None in scores or len(set(scores)) == 1:
            yield from differences(our, their, at)
        elif our["_id"] in by_id:
            yield from differences(our, by_id[our["_id"]], at)
        elif not any(close(our["_score"], edge["_score"]) for edge in (theirs[0], theirs[-1])):
            yield f"{at}: only we have {our['_id']}"


def differences(ours: Any, theirs: Any, at: str = "") -> Iterator[str]:  # noqa: ANN401
    """Each place where two replies differ, with both values. A refusal is always one."""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        names = ours.keys() | theirs.keys()
        if "error" in names:
            yield f"{at}.error: {ours.get('error')} against {theirs.get('error')}"
            return
        if "took" in names or not at:
            names &= ANSWERS
        for name in ["value"] if at.endswith("._explanation") else sorted(names):
            if name not in ("_shard", "_node"):
                yield from differences(ours.get(name), theirs.get(name), f"{at}.{name}")
    elif isinstance(ours, list) and isinstance(theirs, list):
        if len(ours) != len(theirs):
            yield f"{at}: {len(ours)} items against {len(theirs)}"
        elif at.endswith(".hits"):
            yield from hit_differences(ours, theirs, at)
        else:
            for our, their in zip(ours, theirs, strict=True):
                yield from differences(our, their, at)
    elif ours != theirs:
        tolerance = SUM_TOLERANCE if ".aggregations" in at else SCORE_TOLERANCE
        floats = isinstance(ours, float) and isinstance(theirs, float)
        if not (floats and close(ours, theirs, tolerance)):
            yield f"{at}: {ours!r} against {theirs!r}"


def excuse(request: Request, difference: str) -> str | None:
    for name, (asked, found) in DELIBERATE.items():
        if re.search(asked, json.dumps(request)) and re.search(found, difference):
            return name
    return None


def differential_part(work: Work) -> None:
    """2,000 seeded requests, which must get OpenSearch's hits, scores and buckets"""
    requests = [seeded(number) for number in range(REQUESTS)]
    theirs, ours = recorded(work, requests), replies(work, "nostos", requests)
    outcomes = Counter({"The same": 0})
    for number, request in enumerate(requests):
        outcome = "The same"
        for difference in differences(ours[number], theirs[number]):
            outcome = excuse(request, difference) or "Wrong"
            if outcome == "Wrong":
                print(f"{number} {json.dumps(request)}\n    {difference}", file=sys.stderr)
                break
        outcomes[outcome] += 1
    rows = ([outcome, f"{count:,}"] for outcome, count in outcomes.most_common())
    table("Replies against OpenSearch's", ["Outcome", "Requests"], rows)
    if outcomes["Wrong"]:
        sys.exit(f"{outcomes['Wrong']} replies differ from OpenSearch's")
