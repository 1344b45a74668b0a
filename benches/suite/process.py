"""Runs programs, and tells what they cost."""

import os
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    # Linux counts what this process held before it started the program, if that is more.
    peak_bytes: int


def run(*arguments: str | Path, silent: bool = False) -> Cost:
    """Runs a program to its end, with its output on standard error. A failure ends the run."""
    command = shlex.join(map(str, arguments))
    if not silent:
        print(f"$ {command}", file=sys.stderr)
    start = time.perf_counter()
    output = subprocess.DEVNULL if silent else sys.stderr.fileno()
    process = subprocess.Popen(arguments, stdout=output, stderr=output)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{command} failed with status {process.returncode}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


@contextmanager
def one_core() -> Iterator[None]:
    """Pins this process, and those that it starts meanwhile, to one core."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
