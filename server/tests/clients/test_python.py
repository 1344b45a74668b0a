"""Elasticsearch's official Python client, of whichever version is installed."""

from typing import Any

import pytest
from elasticsearch import (
    AuthenticationException,
    AuthorizationException,
    ConflictError,
    Elasticsearch,
    NotFoundError,
    helpers,
)

from conftest import Daemon

MAPPINGS = {"properties": {"name": {"type": "text"}, "brand": {"type": "keyword"}}}
PRODUCTS: dict[str, dict[str, Any]] = {
    f"sku/{n:04}": {"name": f"{'red' if n % 2 else 'blue'} kettle", "brand": f"b{n % 3}", "n": n}
    for n in range(2500)
}


@pytest.fixture
def client(daemon: Daemon) -> Elasticsearch:
    client = Elasticsearch(daemon.url, http_compress=True)
    client.indices.create(index="shop-1", mappings=MAPPINGS, aliases={"shop": {}})
    actions = ({"_index": "shop", "_id": id, "_source": doc} for id, doc in PRODUCTS.items())
    assert helpers.bulk(client, actions, refresh="wait_for") == (len(PRODUCTS), [])
    return client


def test_documents(client: Elasticsearch) -> None:
    assert client.ping()
    client.update(index="shop", id="sku/0001", doc={"n": -1})
    assert client.get(index="shop", id="sku/0001")["_source"]["n"] == -1
    with pytest.raises(ConflictError):
        client.create(index="shop", id="sku/0001", document={})
    client.delete(index="shop", id="sku/0001")
    assert not client.exists(index="shop", id="sku/0001")
    docs = client.mget(index="shop", ids=["sku/0001", "sku/0002"])["docs"]
    assert [doc["found"] for doc in docs] == [False, True]
    mixed: list[dict[str, Any]] = [
        {"_index": "shop", "brand": {"a": 1}},
        {"_index": "shop", "brand": "b"},
    ]
    results = helpers.parallel_bulk(client, mixed, raise_on_error=False)
    assert [ok for ok, _ in results] == [False, True]


def test_searches(client: Elasticsearch) -> None:
    red, brands = {"match": {"name": "red"}}, {"brands": {"terms": {"field": "brand"}}}
    reply = client.search(index="shop", query=red, aggs=brands, sort=[{"n": "desc"}], size=2)
    assert [hit["_id"] for hit in reply["hits"]["hits"]] == ["sku/2499", "sku/2497"]
    assert sum(b["doc_count"] for b in reply["aggregations"]["brands"]["buckets"]) == 1250
    replies = client.msearch(searches=[{"index": "shop"}, {"query": red}, {"index": "none"}, {}])
    assert [reply["status"] for reply in replies["responses"]] == [200, 404]
    assert client.delete_by_query(index="shop", query=red, refresh=True)["deleted"] == 1250
    assert client.count(index="shop")["count"] == 1250


def test_scan_and_point_in_time(client: Elasticsearch) -> None:
    assert {hit["_id"]: hit["_source"] for hit in helpers.scan(client, index="shop")} == PRODUCTS
    ordered = helpers.scan(client, {"sort": {"n": "desc"}}, index="shop", preserve_order=True)
    assert [hit["_id"] for hit in ordered] == sorted(PRODUCTS, reverse=True)
    pit = client.open_point_in_time(index="shop", keep_alive="1m")["id"]
    found, after = [], None
    while hits := client.search(pit={"id": pit}, sort=["brand"], size=700, search_after=after)[
        "hits"
    ]["hits"]:
        found += [hit["_id"] for hit in hits]
        after = hits[-1]["sort"]
    assert found == sorted(PRODUCTS, key=lambda id: PRODUCTS[id]["brand"])
    assert client.close_point_in_time(id=pit)["num_freed"] == 1


def test_reindex_swap_and_restore(client: Elasticsearch) -> None:
    client.indices.create(index="shop-2", settings={"refresh_interval": "-1"})
    client.indices.put_mapping(index="shop-2", properties=MAPPINGS["properties"])
    helpers.reindex(client, "shop", "shop-2")
    client.indices.put_settings(index="shop-2", settings={"index": {"refresh_interval": "1s"}})
    moves = [("remove", "shop-1"), ("add", "shop-2")]
    client.indices.update_aliases(actions=[{a: {"index": i, "alias": "shop"}} for a, i in moves])
    assert list(client.indices.get_alias(name="shop")) == ["shop-2"]

    repository: Any = {"type": "fs", "settings": {"location": "nightly"}}
    client.snapshot.create_repository(name="r", body=repository)
    client.snapshot.create(repository="r", snapshot="one", indices="shop", wait_for_completion=True)
    client.indices.delete(index=["shop-1", "shop-2"])
    with pytest.raises(NotFoundError):
        client.count(index="shop")
    client.snapshot.restore(repository="r", snapshot="one", wait_for_completion=True)
    assert client.cluster.health(wait_for_status="green")["active_shards"] == 1
    assert client.indices.stats(index="shop")["_all"]["primaries"]["docs"]["count"] == 2500
    assert client.cat.indices(h=["index", "docs.count"]).body == "shop-2 2500\n"


def test_keys_over_tls(guarded: Daemon) -> None:
    stranger = Elasticsearch(guarded.url, ca_certs=guarded.certificate)
    with pytest.raises(AuthenticationException):
        stranger.info()
    admin = stranger.options(api_key=guarded.key)
    admin.index(index="notes", document={"text": "whale"}, refresh=True)
    made = admin.security.create_api_key(name="page", expiration="1d")
    scroll = admin.search(index="notes", scroll="1m")["_scroll_id"]
    for reader in [
        stranger.options(api_key=(made["id"], made["api_key"])),
        stranger.options(basic_auth=(made["id"], made["api_key"])),
        stranger.options(bearer_auth=made["encoded"]),
    ]:
        assert reader.count(index="notes")["count"] == 1
        with pytest.raises(AuthorizationException):
            reader.index(index="notes", document={})
        with pytest.raises(NotFoundError):
            reader.scroll(scroll_id=scroll)
    admin.security.invalidate_api_key(ids=[made["id"]])
    assert not reader.ping()
