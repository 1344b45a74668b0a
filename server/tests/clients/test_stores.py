"""The Elasticsearch stores of LangChain and Haystack, as they are published."""

from typing import Any

import pytest
from elasticsearch import BadRequestError
from haystack import Document
from haystack.dataclasses import SparseEmbedding
from haystack.document_stores.errors import DocumentStoreError, DuplicateDocumentError
from haystack.document_stores.types import DuplicatePolicy
from haystack_integrations.components.retrievers.elasticsearch import (
    ElasticsearchBM25Retriever,
    ElasticsearchEmbeddingRetriever,
    ElasticsearchSparseEmbeddingRetriever,
)
from haystack_integrations.document_stores.elasticsearch import ElasticsearchDocumentStore
from langchain_core.documents import Document as Passage
from langchain_core.embeddings import Embeddings
from langchain_elasticsearch import (
    BM25Strategy,
    DenseVectorScriptScoreStrategy,
    DenseVectorStrategy,
    DistanceMetric,
    ElasticsearchStore,
    RetrievalStrategy,
)

from conftest import Daemon

TEXTS = {"a": "red wine", "b": "red red ship", "c": "white wine", "d": "white ship sails"}
META = [{"shelf": shelf, "year": 2020 + n} for n, shelf in enumerate(["Top", "Top", "Low", "Low"])]


def embed(text: str) -> list[float]:
    counts = [text.split().count(word) + 0.1 for word in ("red", "white", "wine", "ship")]
    return [count / sum(c * c for c in counts) ** 0.5 for count in counts]


class Counts(Embeddings):
    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [embed(text) for text in texts]

    def embed_query(self, text: str) -> list[float]:
        return embed(text)


def langchain(daemon: Daemon, strategy: RetrievalStrategy) -> ElasticsearchStore:
    store = ElasticsearchStore("notes", embedding=Counts(), es_url=daemon.url, strategy=strategy)
    assert store.add_texts(list(TEXTS.values()), META, ids=list(TEXTS)) == list(TEXTS)
    return store


@pytest.mark.parametrize(
    "strategy",
    [
        *(DenseVectorStrategy(distance=distance) for distance in DistanceMetric),
        DenseVectorStrategy(hybrid=True),
        DenseVectorStrategy(hybrid=True, rrf={"rank_constant": 1, "window_size": 5}),
        DenseVectorStrategy(hybrid=True, rrf=False),
        BM25Strategy(k1=0.9, b=0.4),
    ],
)
def test_langchain_adds_filters_searches_and_deletes(
    daemon: Daemon, strategy: RetrievalStrategy
) -> None:
    store = langchain(daemon, strategy)

    def best(**options: object) -> Passage:
        return store.similarity_search("red wine", k=2, **options)[0]

    assert (best().page_content, best().metadata) == ("red wine", META[0])
    assert best(filter=[{"term": {"metadata.shelf.keyword": "Low"}}]).page_content == "white wine"
    assert best(filter=[{"range": {"metadata.year": {"gt": 2020, "lt": 2022}}}]).metadata == META[1]
    assert store.delete(["a", "b"])
    assert best().page_content == "white wine"


def test_langchain_gets_scores_and_vectors_back(daemon: Daemon) -> None:
    store = langchain(daemon, DenseVectorStrategy())
    assert store.similarity_search_with_score("white wine", k=1)[0][1] == pytest.approx(1)
    varied = store.max_marginal_relevance_search("red wine", k=2, fetch_k=4, lambda_mult=0.1)
    assert [document.page_content for document in varied] == ["red wine", "white ship sails"]


def test_langchain_is_told_that_there_are_no_scripts(daemon: Daemon) -> None:
    with pytest.raises(BadRequestError, match="script_score"):
        langchain(daemon, DenseVectorScriptScoreStrategy()).similarity_search("red")


@pytest.fixture
def store(daemon: Daemon) -> ElasticsearchDocumentStore:
    store = ElasticsearchDocumentStore(hosts=daemon.url, sparse_vector_field="tokens")
    documents = [
        Document(
            id=name,
            content=text,
            meta=meta,
            embedding=embed(text),
            sparse_embedding=SparseEmbedding([7, 10 + n], [1.0 + n, 0.5]),
        )
        for n, ((name, text), meta) in enumerate(zip(TEXTS.items(), META, strict=True))
    ]
    assert store.write_documents(documents) == 4
    return store


def names(documents: list[Document]) -> str:
    return "".join(document.id for document in documents)


def where(field: str, operator: str, value: object) -> dict[str, Any]:
    return {"field": f"meta.{field}", "operator": operator, "value": value}


def test_haystack_writes_by_its_policies(store: ElasticsearchDocumentStore) -> None:
    again = [Document(id="a", content="again")]
    with pytest.raises(DuplicateDocumentError):
        store.write_documents(again, DuplicatePolicy.FAIL)
    assert store.write_documents(again, DuplicatePolicy.SKIP) == 0
    first = store.filter_documents()[0]
    assert (first.content, first.meta) == ("red wine", META[0])
    assert first.embedding == pytest.approx(embed("red wine"))
    assert first.sparse_embedding == SparseEmbedding([7, 10], [1.0, 0.5])
    assert store.write_documents(again, DuplicatePolicy.OVERWRITE) == 1
    assert store.filter_documents()[0].content == "again"


def test_haystack_filters(store: ElasticsearchDocumentStore) -> None:
    both = [where("shelf", "==", "Top"), where("year", ">", 2020)]
    for filters, expected in [
        (both[0], "ab"),
        (where("shelf", "!=", "Top"), "cd"),
        (where("year", "<=", 2021), "ab"),
        (where("year", "in", [2020, 2023]), "ad"),
        (where("year", "not in", [2020]), "bcd"),
        (where("colour", "==", None), "abcd"),
        (where("shelf", "!=", None), "abcd"),
        ({"operator": "AND", "conditions": both}, "b"),
        ({"operator": "OR", "conditions": both}, "abcd"),
        ({"operator": "NOT", "conditions": both}, "acd"),
    ]:
        assert "".join(sorted(names(store.filter_documents(filters)))) == expected, filters
        assert store.count_documents_by_filter(filters) == len(expected)
    assert store.get_metadata_field_min_max("year") == {"min": 2020, "max": 2023}


def test_haystack_retrieves(store: ElasticsearchDocumentStore) -> None:
    low = where("shelf", "==", "Low")
    for retriever, query, anywhere, filtered in [
        (ElasticsearchBM25Retriever, "red wnie", "ab", "c"),
        (ElasticsearchEmbeddingRetriever, embed("red wine"), "ab", "cd"),
        (ElasticsearchSparseEmbeddingRetriever, SparseEmbedding([7, 10], [1.0, 9.0]), "ad", "dc"),
    ]:
        run = retriever(document_store=store, top_k=2).run
        assert names(run(query)["documents"]) == anywhere
        assert names(run(query, filters=low)["documents"]) == filtered


def test_haystack_deletes(store: ElasticsearchDocumentStore) -> None:
    store.delete_documents(["a", "unknown"])
    assert store.delete_by_filter(where("year", ">", 2022), refresh=True) == 1
    assert names(store.filter_documents()) == "bc"
    for recreate_index in (False, True):
        store.delete_all_documents(recreate_index=recreate_index)
        assert store.count_documents() == 0
        assert store.write_documents([Document(content="new", embedding=embed("red"))]) == 1


def test_haystack_is_told_that_there_are_no_scripts(store: ElasticsearchDocumentStore) -> None:
    with pytest.raises(DocumentStoreError, match="_update_by_query"):
        store.update_by_filter(where("year", ">", 2022), {"shelf": "Top"})
    with pytest.raises(BadRequestError, match="terms_set"):
        store.filter_documents(where("shelf", "==", ["Top", "Low"]))
    with pytest.raises(BadRequestError, match="script"):
        store.get_metadata_field_unique_values("shelf", search_term="to")
