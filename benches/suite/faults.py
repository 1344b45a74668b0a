"""Five real nodes under load, with faults, and a check of every answer. It needs root."""

import http.client
import itertools
import json
import random
import shutil
import signal
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from suite import markdown
from suite.namespaces import KEY, NODES, Network, address, network
from suite.process import run
from suite.work import Work

WORDS = ["red", "wine", "glass", "table", "cable", "oak", "lamp", "tall", "set", "blue"]
REGISTERS = 20


def call(node: int, method: str, path: str, body: object = None) -> tuple[int, Any]:
    """The status is 0 if no reply came."""
    connection = http.client.HTTPConnection(address(node), 9200, timeout=25)
    headers = {"authorization": f"ApiKey {KEY}", "content-type": "application/json"}
    text = body if isinstance(body, str) or body is None else json.dumps(body)
    try:
        connection.request(method, path, text, headers)
        reply = connection.getresponse()
        return reply.status, reply.read().decode() if "_export" in path else json.load(reply)
    except (OSError, http.client.HTTPException):
        return 0, None
    finally:
        connection.close()


def require(holds: bool, what: object) -> None:
    if not holds:
        raise AssertionError(what)


@dataclass
class Load:
    """Clients that each send one request at a time, to any node, until `done` is set."""

    done: threading.Event = field(default_factory=threading.Event)
    counts: Counter[str] = field(default_factory=Counter)
    acknowledged: set[str] = field(default_factory=set)
    sent: set[str] = field(default_factory=set)

    def ask(self, kind: str, method: str, path: str, body: object = None) -> tuple[int, Any]:
        status, reply = call(random.randrange(NODES), method, path, body)
        require(status in (0, 200, 201, 429, 503), (path, status, reply))
        self.counts[f"{kind}, {'answered' if status // 100 == 2 else 'failed'}"] += 1
        time.sleep(0.01 if status else 0.1)
        return status, reply

    def create(self) -> None:
        """Creates documents whose ids are new, so a conflict is a write that was applied twice."""
        for batch in itertools.takewhile(lambda _: not self.done.is_set(), itertools.count()):
            ids = [f"{batch}-{number}" for number in range(20)]
            self.sent.update(ids)
            texts = (
                {"text": " ".join(random.choices(WORDS, k=random.randint(1, 30)))} for _ in ids
            )
            lines = (f'{{"create":{{"_id":"{it}"}}}}\n{json.dumps(next(texts))}\n' for it in ids)
            status, reply = self.ask("Bulks", "POST", "/shop/_bulk?refresh", "".join(lines))
            items = [item["create"] for item in reply["items"]] if status == 200 else []
            require(all(item["status"] in (201, 429, 503) for item in items), items)
            made = [item["_id"] for item in items if item["status"] == 201]
            self.acknowledged.update(made)
            search = {"query": {"ids": {"values": made}}, "size": 0}
            status, reply = self.ask("Searches", "POST", "/shop/_search", search)
            require(status != 200 or reply["hits"]["total"]["value"] == len(made), (made, reply))

    def overwrite(self, writer: int) -> None:
        """A read gives the last value that is known to be there, or once one that had no reply."""
        known: dict[str, int] = {}
        pending: dict[str, set[int]] = {}
        for value in itertools.takewhile(lambda _: not self.done.is_set(), itertools.count()):
            key = f"register-{writer}-{random.randrange(REGISTERS)}"
            if key not in known or random.random() < 0.5:
                if self.ask("Puts", "PUT", f"/shop/_doc/{key}", {"value": value})[0] // 100 == 2:
                    known[key] = value
                else:
                    pending.setdefault(key, set()).add(value)
                continue
            status, reply = self.ask("Gets", "GET", f"/shop/_doc/{key}")
            if status == 200 and (found := reply["_source"]["value"]) != known[key]:
                require(found in pending.get(key, ()), (key, found, known[key]))
                pending[key].remove(found)
                known[key] = found


def await_green() -> float:
    start, wanted = time.perf_counter(), f"wait_for_status=green&wait_for_nodes={NODES}&timeout=5s"
    for node in range(NODES):
        while call(node, "GET", f"/_cluster/health?{wanted}")[0] != 200:
            require(time.perf_counter() < start + 120, call(node, "GET", "/_cluster/status"))
            time.sleep(0.1)
    return time.perf_counter() - start


def faults(net: Network, order: list[int]) -> dict[str, Callable[[], None]]:
    def wipe() -> None:
        net.kill(order[:1])
        shutil.rmtree(net.data(order[0]))

    return {
        "halves": lambda: net.cut(order[:2], order[2:]),
        "bridge": lambda: net.cut(order[:2], order[3:]),
        "one-way": lambda: net.cut(order[:1], order[1:], is_mutual=False),
        "pause": lambda: net.send(order[:2], signal.SIGSTOP),
        "kill one": lambda: net.kill(order[:1]),
        "kill most": lambda: net.kill(order[:3]),
        "kill all": lambda: net.kill(order),
        "wipe": wipe,
    }


def check_end(work: Work, net: Network, load: Load) -> int:
    """Compares every node with the writes, and with one index of the same documents."""
    exports = [sorted(call(node, "GET", "/shop/_export")[1].splitlines()) for node in range(NODES)]
    require(all(export == exports[0] for export in exports), "the nodes' documents differ")
    ids = {json.loads(line)["_id"] for line in exports[0]}
    require(load.acknowledged <= ids, f"lost: {sorted(load.acknowledged - ids)[:20]}")
    require(all(it in load.sent or it.startswith("register") for it in ids), "an id was made up")
    (net.folder / "export.jsonl").write_text("\n".join(exports[0]))
    run(work.binaries / "idxtool", "build", net.folder / "whole", net.folder / "export.jsonl")
    for words in map(" ".join, itertools.pairwise(WORDS)):
        search = {"query": {"match": {"text": words}}, "size": 50}
        expected = net.output(
            work.binaries / "idxtool", "search", net.folder / "whole", words, "-k50", "--json"
        )
        hits = [(hit["_id"], hit["_score"]) for hit in json.loads(expected)["hits"]["hits"]]
        for node in range(NODES):
            found = call(node, "POST", "/shop/_search", search)[1]["hits"]["hits"]
            require([(hit["_id"], hit["_score"]) for hit in found] == hits, (node, words))
    shards = call(0, "GET", "/_cluster/status")[1]["indices"][0]["shards"]
    require(all(len({it["documents"] for it in copies}) == 1 for copies in shards), shards)
    return len(shards)


def faults_part(work: Work) -> None:
    """five nodes in network namespaces, under load and faults, for --fault-minutes"""
    load, struck, healings = Load(), Counter[str](), []
    with work.scratch() as scratch, network(work, scratch) as net, ThreadPoolExecutor(4) as pool:
        try:
            await_green()
            require(call(0, "PUT", "/shop", {"settings": {"split_size": "300kb"}})[0] == 200, "PUT")
            clients = [
                pool.submit(load.create),
                *(pool.submit(load.overwrite, n) for n in range(3)),
            ]
            deadline = time.perf_counter() + 60 * work.fault_minutes
            while time.perf_counter() < deadline and not any(it.done() for it in clients):
                choices = faults(net, random.sample(range(NODES), NODES))
                name = list(choices)[struck.total() % len(choices)]
                print(name, file=sys.stderr)
                choices[name]()
                time.sleep(random.uniform(1, 9))
                net.heal()
                struck[name] += 1
                healings.append(await_green())
                time.sleep(random.uniform(0, 2))
            load.done.set()
            for client in clients:
                client.result()
            await_green()
            shards = check_end(work, net, load)
        except AssertionError:
            net.print_logs()
            raise
        finally:
            load.done.set()
    rows = [
        ["Faults", ", ".join(f"{name} {count}" for name, count in struck.items())],
        *([kind, f"{count:,}"] for kind, count in sorted(load.counts.items())),
        ["Documents that were acknowledged, and are all there", f"{len(load.acknowledged):,}"],
        ["Shards at the end, from one", str(shards)],
        ["The longest time from a fault's end to green", f"{max(healings):.1f} s"],
    ]
    markdown.table(f"Five nodes under faults for {work.fault_minutes:g} minutes", ["", ""], rows)
