"""A small seeded catalogue with every type of field, and seeded queries on it."""

import random
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from suite.shop import Json

DOCUMENTS = 3000
WORDS = """the red lamp of and wine glass dark table running blue light a oak chairs steel with
lamps desk runs small for cable stable tables garden lighting wooden chair bright sofa couch in
glasses kitchen café tv television O'Neil's 3.5 USB wi-fi label lable winter window wind organic
generously ponies pony shelves shelf leather feather weather classic class blew glue
clamp""".split()
PLAIN_WORDS = [word for word in WORDS if word.isalpha() and word.islower()]
BRANDS = ["Acme", "acme", "Lumen", "Oak & Co", "Zürich", "", *(f"brand-{n}" for n in range(30))]
TEXTS = ["name", "name.stems", "about", "notes", "maker.name"]
KEYWORDS = ["brand", "tags", "maker.country", "colour.keyword"]
NUMBERS = ["price", "weight", "stock", "serial", "sizes"]
SYNONYMS = {"type": "synonym_graph", "synonyms": ["sofa, couch", "tv => television"]}
INDEX_BODY = {
    "settings": {
        "number_of_replicas": 0,
        "refresh_interval": -1,
        "analysis": {
            "filter": {"same": SYNONYMS},
            "analyzer": {
                "default": {"type": "standard"},
                "same": {"tokenizer": "standard", "filter": ["lowercase", "same"]},
            },
        },
    },
    "mappings": {
        "properties": {
            "name": {"type": "text", "fields": {"stems": {"type": "text", "analyzer": "english"}}},
            "about": {"type": "text", "analyzer": "english"},
            "notes": {"type": "text", "analyzer": "standard", "search_analyzer": "same"},
            "maker": {"properties": {"name": {"type": "text"}, "country": {"type": "keyword"}}},
            **{name: {"type": "keyword"} for name in ["sku", "brand", "tags"]},
            "price": {"type": "double"},
            "weight": {"type": "float"},
            "stock": {"type": "integer"},
            "serial": {"type": "long"},
            "sizes": {"type": "short"},
            "added": {"type": "date"},
            "sale": {"type": "boolean"},
        }
    },
}


class Draw(random.Random):
    def one(self, *choices: object) -> Any:  # noqa: ANN401
        return self.choice(choices)

    def some(self, **options: object) -> Json:
        """About a third of the options."""
        return {name: value for name, value in options.items() if self.random() < 0.3}

    def several(self, make: Callable[[], object], most: int = 3) -> list[Any]:
        return [make() for _ in range(self.randint(1, most))]

    def skewed(self, items: list[str]) -> str:
        return items[int((len(items) + 1) ** self.random()) - 1]

    def word(self) -> str:
        return self.choice(PLAIN_WORDS)

    def words(self, most: int = 3) -> str:
        return " ".join(self.several(lambda: self.skewed(WORDS), most))

    def typo(self) -> str:
        word = self.choice([word for word in PLAIN_WORDS if len(word) > 3])
        at = self.randrange(len(word) - 1)
        slip = self.one(word[at], word[at + 1] + word[at], "e" + word[at + 1])
        return f"{word[:at]}{slip}{word[at + 2 :]}"

    def value(self, field: str) -> Any:  # noqa: ANN401
        day = datetime(2023, 1, 1, tzinfo=UTC) + timedelta(hours=self.randrange(15_000))
        return {
            "brand": self.skewed(BRANDS),
            "tags": self.skewed(PLAIN_WORDS),
            "maker.country": self.one("GR", "DE", "JP", "US"),
            "colour.keyword": self.one("Red", "dark red", "Blue"),
            "price": round(500 ** self.random(), self.one(0, 2)),
            "weight": self.randrange(200) / 10,
            "stock": self.randrange(-5, 100),
            "serial": self.randrange(-500, 500) * 10**9,
            "sizes": self.randrange(30, 50),
            "added": self.one(day.isoformat(), str(day.date()), int(day.timestamp() * 1000)),
            "sale": self.random() < 0.3,
        }[field]

    def product(self, key: str) -> Json:
        single = ["brand", "price", "weight", "stock", "serial", "added", "sale"]
        fields = {
            "name": self.words(6).capitalize(),
            "about": ". ".join(self.several(lambda: self.words(25), 4)),
            "notes": self.several(lambda: self.words(5)),
            "maker": {"name": self.words(2), "country": self.value("maker.country")},
            "colour": self.value("colour.keyword"),
            "tags": self.several(lambda: self.value("tags"), 4),
            "sizes": self.several(lambda: self.value("sizes")),
            **{field: self.value(field) for field in single},
        }
        kept = {name: value for name, value in fields.items() if self.random() < 0.9}
        return {"sku": key, **self.some(stock=None, tags=[]), **kept}

    def fields(self) -> list[str]:
        return [name + self.one("", "", "^2") for name in self.sample(TEXTS, self.randint(1, 3))]

    def matching(self) -> Json:
        least = self.one(2, -1, "60%", "2<75%")
        return self.one({}, {}, {"operator": "and"}, {"minimum_should_match": least}) or {}

    def text_query(self) -> Json:
        field, boost = self.choice(TEXTS), self.some(boost=self.one(0.5, 3))
        words, phrase = {"query": self.words(4), **boost}, {"query": self.words(), **boost}
        begun = {"query": f"{self.words(2)} {self.word()[:3]}", **boost}
        spelt, word = self.one(field, "tags"), self.word()
        kind = self.one("best_fields", "most_fields", "cross_fields", "phrase", "phrase_prefix")
        multi = {"fields": self.fields(), **self.some(tie_breaker=0.3)}
        fuzzy = {"fuzziness": self.one("AUTO", 1, 2), **self.some(prefix_length=1), **boost}
        pattern = self.one(f"{word[:2]}*{word[-1]}", f"*{word[-3:]}", f"?{word[1:]}")
        queries: list[Json] = [
            {"match": {field: words | self.matching()}},
            {"match": {field: self.words()}},
            {"match": {field: {"query": f"{self.typo()} {word}", **fuzzy}}},
            {"match_phrase": {field: phrase}},
            {"match_phrase": {field: phrase | {"slop": self.randint(1, 4)}}},
            {"match_phrase_prefix": {field: begun | self.some(slop=1)}},
            {"match_bool_prefix": {field: begun | self.matching()}},
            {"multi_match": words | multi | self.matching()},
            {"multi_match": phrase | multi | {"type": kind}},
            {"multi_match": begun | multi | {"type": "bool_prefix"}},
            {"term": {field: {"value": word, **boost}}},
            {"prefix": {spelt: {"value": word[:2], **boost}}},
            {"wildcard": {spelt: {"value": pattern, **boost}}},
            {"fuzzy": {spelt: {"value": self.typo(), **fuzzy, **self.some(transpositions=False)}}},
            {"query_string": self.typed(self.lucene_syntax()) | boost},
            {"simple_query_string": self.typed(self.simple_syntax()) | boost},
        ]
        return self.choice(queries)

    def typed(self, text: str) -> Json:
        return {"query": text, "fields": self.fields(), **self.some(default_operator="and")}

    def clause(self, *others: str) -> str:
        a, b = self.skewed(PLAIN_WORDS), self.word()
        return self.choice([a, b, f'"{a} {b}"', f'"{a} {b}"~2', f"{b[:3]}*", f"{b}~1", *others])

    def lucene_syntax(self) -> str:
        def clause() -> str:
            a, b, low = self.word(), self.word(), self.randrange(50)
            ranges = [f"price:[{low} TO {low * 3}}}", f"stock:>={low}", "_exists_:brand"]
            others = [f"about:{a}", f"name:({a} OR {b})", f"({a} {b})^2", f"tags:{a}", *ranges]
            return f"{self.one('', '', '', '+', '-', 'NOT ')}{self.clause(*others)}"

        return str(self.one(" ", " ", " AND ", " OR ").join(self.several(clause)))

    def simple_syntax(self) -> str:
        def clause() -> str:
            return f"{self.one('', '', '', '-')}{self.clause(f'({self.word()} | {self.word()})')}"

        return str(self.one(" ", " + ", " | ").join(self.several(clause)))

    def value_query(self) -> Json:
        field = self.one(*KEYWORDS, *NUMBERS, "added", "sale")
        ordered = self.one(*NUMBERS, "tags")
        low, high = sorted(self.value(ordered) for _ in range(2))
        above, below = self.one("gt", "gte"), self.one("lt", "lte")
        ends = self.one({above: low}, {below: high}, {above: low, below: high})
        day = f"2023-{self.randint(1, 12):02}-{self.randint(1, 28):02}"
        dates = {above: day, below: f"{day}||+{self.one('1M/M', '10d/d', '2w', '1y/w')}"}
        keys = self.several(lambda: f"{self.randrange(DOCUMENTS + 100):04}", 20)
        queries: list[Json] = [
            {"term": {field: self.value(field)}},
            {"match": {field: self.value(field)}},
            {"terms": {field: self.several(lambda: self.value(field)), **self.some(boost=2)}},
            {"range": {ordered: ends | self.some(boost=2)}},
            {"range": {"added": dates | self.some(time_zone=self.one("+05:30", "Europe/Athens"))}},
            {"exists": {"field": self.one(field, "maker", "unmapped", *TEXTS)}},
            {"ids": {"values": keys}},
            {"match_all": self.some(boost=2)},
        ]
        return self.choice(queries)

    def query(self, depth: int = 2) -> Json:
        def inner() -> list[Json]:
            return self.several(lambda: self.query(depth - 1), 2)

        roll = self.random() if depth else self.uniform(0.35, 1)
        if roll < 0.25:
            roles = self.sample(["must", "filter", "should", "must_not"], self.randint(1, 3))
            least = self.some(minimum_should_match=1) if "should" in roles else {}
            return {"bool": {role: inner() for role in roles} | least | self.some(boost=2)}
        if roll < 0.31:
            return {"dis_max": {"queries": inner() + inner(), **self.some(tie_breaker=0.4)}}
        if roll < 0.35:
            return {"constant_score": {"filter": self.query(depth - 1), **self.some(boost=1.5)}}
        return self.text_query() if roll < 0.78 else self.value_query()


def catalogue() -> dict[str, Json]:
    """Its order is that of the ids, so that both servers break exact ties alike."""
    draw = Draw(0)
    return {f"{number:04}": draw.product(f"{number:04}") for number in range(DOCUMENTS)}
