"""Nodes in network namespaces of their own, on a bridge in one more, which this thread enters."""

import ctypes
import itertools
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from suite.work import Work

NODES = 5
# It guards nothing: no packet leaves the namespaces.
KEY = "the-key-of-the-namespaced-cluster"
HUB = f"nostos-{os.getpid()}"


def address(node: int) -> str:
    return f"10.77.0.{node + 1}"


def ip(namespace: str, command: str) -> None:
    subprocess.run(["ip", "-n", namespace, *command.split()], check=True)


def enter(namespace: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(namespace, 0):
        raise OSError(ctypes.get_errno(), "setns")


@dataclass
class Network:
    work: Work
    folder: Path
    processes: dict[int, subprocess.Popen[bytes]] = field(default_factory=dict)
    cuts: list[tuple[int, int]] = field(default_factory=list)

    def data(self, node: int) -> Path:
        return self.folder / f"node-{node}"

    def start(self, node: int) -> None:
        key, host = self.folder / "key", address(node)
        command: list[str | Path] = ["ip", "netns", "exec", f"{HUB}-{node}"]
        command += [self.work.binaries / "nostosd", "--data", self.data(node)]
        command += ["--listen", f"{host}:9200", "--peer-listen", f"{host}:9300"]
        command += ["--admin-key-file", key, "--cluster-key-file", key, "--replace-after", "5"]
        command += ["--join", f"{address(0)}:9300"] if node else []
        with self.data(node).with_suffix(".log").open("ab") as log:
            self.processes[node] = subprocess.Popen(command, stdout=log, stderr=log)

    def send(self, nodes: list[int], number: signal.Signals) -> None:
        for node in nodes:
            self.processes[node].send_signal(number)

    def kill(self, nodes: list[int]) -> None:
        self.send(nodes, signal.SIGKILL)
        for node in nodes:
            self.processes.pop(node).wait()

    def cut(self, some: list[int], others: list[int], is_mutual: bool = True) -> None:
        """Loses packets without a word, by sending them to a hardware address that no one has."""
        cuts = list(itertools.product(some, others))
        self.cuts = cuts + [(to, source) for source, to in cuts if is_mutual]
        for source, to in self.cuts:
            ip(f"{HUB}-{source}", f"neigh replace {address(to)} lladdr 02:00:00:00:00:ff dev eth0")

    def heal(self) -> None:
        """Ends every fault, and starts the nodes that were killed or have never run."""
        while self.cuts:
            source, to = self.cuts.pop()
            ip(f"{HUB}-{source}", f"neigh del {address(to)} dev eth0")
        self.send(list(self.processes), signal.SIGCONT)
        for node in sorted(set(range(NODES)) - set(self.processes)):
            self.start(node)

    @staticmethod
    def output(*command: str | Path) -> bytes:
        return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout

    def print_logs(self) -> None:
        for log in sorted(self.folder.glob("*.log")):
            print(log.name, *log.read_text().splitlines()[-30:], sep="\n", file=sys.stderr)


@contextmanager
def network(work: Work, folder: Path) -> Iterator[Network]:
    with ExitStack() as stack:
        for name in [HUB, *(f"{HUB}-{node}" for node in range(NODES))]:
            subprocess.run(["ip", "netns", "add", name], check=True)
            stack.callback(subprocess.run, ["ip", "netns", "del", name], check=True)
            ip(name, "link set lo up")
        ip(HUB, "link add hub up type bridge")
        ip(HUB, "addr add 10.77.0.100/24 dev hub")
        for node in range(NODES):
            ip(HUB, f"link add port{node} up master hub type veth peer eth0 netns {HUB}-{node}")
            ip(f"{HUB}-{node}", f"addr add {address(node)}/24 dev eth0")
            ip(f"{HUB}-{node}", "link set eth0 up")
        home = stack.enter_context(Path("/proc/thread-self/ns/net").open("rb"))
        with Path(f"/run/netns/{HUB}").open("rb") as hub:
            enter(hub.fileno())
        stack.callback(enter, home.fileno())
        (folder / "key").write_text(KEY)
        net = Network(work, folder)
        stack.callback(lambda: net.kill(list(net.processes)))
        net.heal()
        yield net
