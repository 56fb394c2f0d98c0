# SPDX-License-Identifier: BSD-3-Clause
"""What the benchmarks were asked for, and how they run programs."""

import ipaddress
import itertools
import json
import os
import re
import signal
import subprocess
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

KIB, MIB = 1 << 10, 1 << 20
LIMIT_S = 120
END_S = 10
RUN_S = 0.2
PORT = 9988  # as in common.h
NID_NUMBERS = itertools.count(1)


class BenchError(Exception):
    """A program failed, or an option is wrong."""


class Missing(Exception):
    """This host lacks what one benchmark needs. The others can still run."""


def parse_size(text: str) -> int:
    found = re.fullmatch(r"(\d+)([KM]?)", text)
    if not found:
        raise BenchError(f"'{text}' is not a size, such as 512, 4K or 1M")
    return int(found[1]) * {"": 1, "K": KIB, "M": MIB}[found[2]]


def free_nid(net: str) -> str:
    """A NID on shm or loopback that no other call, or benchmark on this host, is using."""
    number = os.getpid() % 2**14 * 2**8 + next(NID_NUMBERS) % 2**8
    if net == "shm":
        return f"{2**22 + number}@shm"
    return f"{ipaddress.ip_address('127.64.0.0') + number}@tcp"


def library_path(prefix: Path) -> str:
    """An argument for env(1) that puts PREFIX/lib before the user's own libraries."""
    folders = [str(prefix / "lib"), os.environ.get("LD_LIBRARY_PATH")]
    return "LD_LIBRARY_PATH=" + ":".join(filter(None, folders))


def output_of(command: list[str], env: dict[str, str] | None = None, limit_s: int = LIMIT_S) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, env=env, timeout=limit_s)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BenchError(f"{command[0]}: {error}") from error
    if done.returncode != 0:
        raise BenchError(f"{' '.join(command)} failed: {(done.stderr or done.stdout).strip()}")
    return done.stdout


class Process:
    """A program that runs beside the benchmark, until the stack is closed."""

    def __init__(self, stack: ExitStack, command: list[str]) -> None:
        self.command = " ".join(command)
        try:
            self.child = stack.enter_context(subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *command], stdin=subprocess.PIPE,
                stdout=subprocess.PIPE, text=True))
        except OSError as error:
            raise BenchError(f"{self.command}: {error}") from error
        stack.callback(self.child.kill)

    def await_line(self, word: str = "") -> str:
        """The next line that contains the word."""
        assert self.child.stdout is not None
        watchdog = threading.Timer(LIMIT_S, self.child.kill)
        watchdog.start()
        try:
            for line in self.child.stdout:
                if word in line:
                    return line
        finally:
            watchdog.cancel()
        raise BenchError(f"{self.command} ended, or was silent for {LIMIT_S} s")

    def tell(self, line: str) -> None:
        print(line, file=self.child.stdin, flush=True)

    def ask(self, line: str) -> str:
        self.tell(line)
        return self.await_line()

    def end(self) -> None:
        self.child.terminate()
        self.child.send_signal(signal.SIGCONT)
        with suppress(subprocess.TimeoutExpired):
            self.child.wait(END_S)

    def freeze(self) -> None:
        self.child.send_signal(signal.SIGSTOP)

    @contextmanager
    def frozen(self) -> Iterator[None]:
        self.freeze()
        try:
            yield
        finally:
            self.child.send_signal(signal.SIGCONT)

    @contextmanager
    def thawed(self) -> Iterator[None]:
        self.child.send_signal(signal.SIGCONT)
        try:
            yield
        finally:
            self.freeze()


@dataclass
class Tools:
    build: Path
    client_cpu: int
    server_cpu: int
    rounds: int
    seconds: float | None  # of one run, if not the benchmark's own
    cases: list[str]  # in place of the benchmark's own
    base: Path | None
    ucx: Path | None
    spdk: Path | None

    def program(self, name: str) -> str:
        return str(self.build / name)

    def with_library(self, build: Path, name: str) -> list[str]:
        """The command for one of our programs on the libulnet of any build."""
        if not (build / "lib/libulnet.so.0").exists():
            raise BenchError(f"{build} has no lib/libulnet.so.0")
        return ["env", library_path(build), self.program(name)]

    def perf(self, *options: str, seconds: float = RUN_S) -> list[Any]:
        """The rows of one run of ulnet-perf."""
        return [json.loads(line) for line in output_of([
            "taskset", "-c", f"{self.client_cpu},{self.server_cpu}", self.program("app/ulnet-perf"),
            "--time", str(self.seconds or seconds), "--json", *options]).splitlines()]

    def rate(self, test: str, size: int, *options: str) -> float:
        return float(self.perf("--test", test, "--size", str(size), *options)[0]["ops_per_s"])
