"""The JavaScript client, elasticdump and idxtool. NODE_PATH holds the first two."""

import json
import os
import subprocess
from pathlib import Path

from elasticsearch import Elasticsearch, helpers

from conftest import Daemon

# More than a search counts by default.
COUNT = 10_500


def test_javascript(daemon: Daemon) -> None:
    subprocess.run(["node", Path(__file__).with_name("client.cjs"), daemon.url], check=True)


def test_elasticdump_in_both_directions(daemon: Daemon, tmp_path: Path) -> None:
    client, program = Elasticsearch(daemon.url), Path(os.environ["NODE_PATH"], ".bin/elasticdump")
    mappings = {"_meta": {"v": 1}, "properties": {"tag": {"type": "keyword"}}}
    client.indices.create(index="old", mappings=mappings, settings={"refresh_interval": "5s"})
    docs = {f"é/{n}": {"tag": f"t {n % 9}", "text": "whale", "n": n} for n in range(COUNT)}
    helpers.bulk(client, ({"_id": id, **doc} for id, doc in docs.items()), index="old")
    client.indices.refresh(index="old")

    def dump(source: object, target: object, *flags: str) -> None:
        subprocess.run([program, f"--input={source}", f"--output={target}", *flags], check=True)

    for kind in ["settings", "mapping", "data"]:
        file, flags = tmp_path / f"{kind}.json", [f"--type={kind}", "--limit=4000"]
        dump(f"{daemon.url}/old", file, *flags)
        dump(file, f"{daemon.url}/new", *flags)
    client.indices.refresh(index="new")
    assert {hit["_id"]: hit["_source"] for hit in helpers.scan(client, index="new")} == docs
    described = client.indices.get(index="old,new")
    assert described["new"] == described["old"]


def test_idxtool_with_a_key_over_tls(guarded: Daemon) -> None:
    def run(*words: str, **variables: str) -> subprocess.CompletedProcess[str]:
        command = [str(Path(os.environ["NOSTOSD"]).with_name("idxtool")), *words]
        line = '{"id": "a", "text": "whale"}'
        return subprocess.run(command, env=variables, input=line, text=True, capture_output=True)

    url, trust = f"{guarded.url}/notes", {"SSL_CERT_FILE": guarded.certificate}
    assert "send a key" in run("add", url, "-", **trust).stderr
    assert "certificate" in run("add", url, "-", NOSTOS_KEY=guarded.key).stderr
    assert run("add", url, "-", NOSTOS_KEY=guarded.key, **trust).returncode == 0
    assert json.loads(run("export", url, NOSTOS_KEY=guarded.key, **trust).stdout)["_id"] == "a"
