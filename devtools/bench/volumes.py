# SPDX-License-Identifier: BSD-3-Clause
"""Volumes on tcp beside SPDK's NVMe/TCP, with one polling core a side and a file on tmpfs."""

import itertools
import json
import os
import re
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rounds import Case, measure, run_of, size_name, table, verdicts
from tools import (MIB, PORT, BenchError, Missing, Process, Tools, free_nid, library_path,
                   output_of, parse_size)

BESIDE_SPDK = ["read,write:4K:1,32", "read,write:128K:16"]
FILE_BYTES = 256 * MIB
RUN_S = 0.25
START_S = 60
NQN = "nqn.2016-06.io.spdk:bench"


@dataclass(frozen=True)
class Load:
    kind: str
    size: int
    depth: int

    def line(self, seconds: float) -> str:
        return f"{self.kind} {self.size} {self.depth} {seconds}"


@dataclass(frozen=True)
class Outcome:
    """What volume-load says of one run."""
    rate: float
    slowest_s: float
    slowest_ended: float  # by time.monotonic()
    failed: float

    @staticmethod
    def read(line: str) -> "Outcome":
        return Outcome(*map(float, line.split()))


def expand(patterns: list[str]) -> list[Load]:
    loads = []
    for pattern in patterns:
        found = re.fullmatch(r"((?:,?(?:read|write))+):([\dKM,]+):(\d+(?:,\d+)*)", pattern)
        if not found:
            raise BenchError(f"--case {pattern}: write KINDS:SIZES:DEPTHS, such as "
                             "read,write:4K:1,32")
        loads += [Load(kind, parse_size(size), int(depth)) for kind, size, depth
                  in itertools.product(*(part.split(",") for part in found.groups()))]
    return loads


def scratch_folder(stack: ExitStack) -> Path:
    return Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ulnet-", dir="/dev/shm")))


def filled_file(path: Path, size: int) -> Path:
    with path.open("wb") as file:
        file.writelines(itertools.repeat(os.urandom(MIB), size // MIB))
    return path


def start_target(stack: ExitStack, tools: Tools, build: Path, nid: str, *options: str) -> Process:
    target = Process(stack, [
        "env", f"STATE_DIRECTORY={scratch_folder(stack)}", str(build / "app/ulnet-target"),
        "--lcores", f"0@{tools.server_cpu}", "--", "--nid", nid, "--port", str(PORT), *options])
    target.await_line("ready")
    # A killed target would leave its keeper writing to the folder that is being removed.
    stack.callback(target.end)
    return target


class Ulnet:
    """Like SPDK's, its target is stopped whenever it is not being measured."""

    def __init__(self, stack: ExitStack, tools: Tools, name: str, build: Path) -> None:
        nid, file = free_nid("tcp"), filled_file(scratch_folder(stack) / "file", FILE_BYTES)
        self.name, self.seconds = name, tools.seconds or RUN_S
        self.target = start_target(stack, tools, build, nid, "--busy-poll", "--volume", f"v={file}")
        self.client = Process(stack, ["taskset", "-c", str(tools.client_cpu), *tools.with_library(
            build, "devtools/bench/volume-load"), nid, "v", "poll"])
        self.client.await_line("ready")
        self.target.freeze()

    def rate(self, load: Load) -> float:
        with self.target.thawed():
            self.client.ask(load.line(self.seconds / 5))
            outcome = Outcome.read(self.client.ask(load.line(self.seconds)))
        if outcome.failed:
            raise BenchError(f"{outcome.failed:.0f} I/Os failed on {self.name}")
        return outcome.rate


class Spdk:
    """spdk_tgt with an aio bdev, under spdk_nvme_perf, whose shortest run is a second."""

    def __init__(self, stack: ExitStack, tools: Tools, prefix: Path) -> None:
        for program in "spdk_tgt", "spdk_nvme_perf":
            if not (prefix / "bin" / program).exists():
                raise BenchError(f"--spdk {prefix}: it has no bin/{program}")
        folder = scratch_folder(stack)
        self.tools, self.bin, self.address = tools, prefix / "bin", free_nid("tcp").split("@")[0]
        self.env = ["env", f"XDG_RUNTIME_DIR={folder}", f"RUNTIME_DIRECTORY={folder}",
                    library_path(prefix)]
        self.name = output_of([*self.env, str(self.bin / "spdk_tgt"), "--version"]).strip()
        (folder / "config.json").write_text(self.config(filled_file(folder / "file", FILE_BYTES)))
        self.target = Process(stack, [
            *self.env, str(self.bin / "spdk_tgt"), "--no-huge", "--no-pci", "-s", "1024", "-m",
            f"[{tools.server_cpu}]", "-r", str(folder / "rpc"), "--disable-cpumask-locks",
            "--silence-noticelog", "--num-trace-entries", "0", "-c", str(folder / "config.json")])
        self.await_listener()
        self.target.freeze()

    def config(self, file: Path) -> str:
        listener = {"trtype": "tcp", "adrfam": "ipv4", "traddr": self.address, "trsvcid": str(PORT)}
        calls: dict[str, list[tuple[str, object]]] = {
            "bdev": [("bdev_aio_create", {"filename": str(file), "name": "a", "block_size": 4096})],
            "nvmf": [("nvmf_create_transport", {"trtype": "tcp"}),
                     ("nvmf_create_subsystem", {"nqn": NQN, "allow_any_host": True}),
                     ("nvmf_subsystem_add_ns", {"nqn": NQN, "namespace": {"bdev_name": "a"}}),
                     ("nvmf_subsystem_add_listener", {"nqn": NQN, "listen_address": listener})],
        }
        return json.dumps({"subsystems": [
            {"subsystem": name, "config": [{"method": m, "params": p} for m, p in methods]}
            for name, methods in calls.items()]})

    def await_listener(self) -> None:
        deadline = time.monotonic() + START_S
        while self.target.child.poll() is None and time.monotonic() < deadline:
            time.sleep(0.1)
            with socket.socket() as probe:
                if probe.connect_ex((self.address, PORT)) == 0:
                    return
        raise BenchError(f"{self.target.command} did not start to listen")

    def rate(self, load: Load) -> float:
        with self.target.thawed():
            text = output_of([
                *self.env, str(self.bin / "spdk_nvme_perf"), "--no-huge", "-s", "128",
                "-c", hex(1 << self.tools.client_cpu), "-q", str(load.depth), "-o", str(load.size),
                "-w", f"rand{load.kind}", "-t", str(max(1, round(self.tools.seconds or 1))), "-r",
                f"trtype:tcp adrfam:IPv4 traddr:{self.address} trsvcid:{PORT} subnqn:{NQN}"])
        found = re.search(r"^Total\s*:\s*([\d.]+)", text, re.M)
        if not found:
            raise BenchError(f"spdk_nvme_perf printed no total: {text.strip()}")
        return float(found[1])


def beside_spdk(tools: Tools) -> Iterator[str]:
    loads = expand(tools.cases or BESIDE_SPDK)
    if not tools.spdk and not tools.base:
        raise Missing("there is no SPDK to compare with: pass --spdk PREFIX")
    with ExitStack() as stack:
        sides: list[Ulnet | Spdk] = [Ulnet(stack, tools, "ulnet", tools.build)]
        if tools.spdk:
            sides.append(Spdk(stack, tools, tools.spdk))
        if tools.base:
            sides.append(Ulnet(stack, tools, "the base build", tools.base))
        cases = []
        for load in loads:
            ours, *others = (run_of(side.name, partial(side.rate, load)) for side in sides)
            cases.append(Case(f"{size_name(load.size)} {load.kind}, depth {load.depth}", ours,
                              tuple(others)))
        samples = measure(cases, tools.rounds)
    yield from table(cases, samples)
    yield from verdicts(cases, samples)
