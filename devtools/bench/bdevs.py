# SPDX-License-Identifier: BSD-3-Clause
"""Two SPDK processes and one malloc bdev: bdevperf over ulnet, beside bdevperf over NVMe/TCP."""

import json
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from rounds import Case, measure, run_of, size_name, table, table_head, table_row
from tools import PORT, BenchError, Missing, Process, Tools, free_nid, library_path
from volumes import NQN, RUN_S, START_S, Load, expand, scratch_folder

BETWEEN_SPDKS = ["read,write:4K:32", "read,write:128K:16"]
MODULE = "spdk/libulnet_spdk.so"
Calls = dict[str, list[tuple[str, object]]]


class Spdk:
    """One of SPDK's programs, with one reactor."""

    def __init__(self, stack: ExitStack, tools: Tools, cpu: int, preload: list[str], calls: Calls,
                 program: str, *options: str) -> None:
        if not tools.spdk or not (tools.build / MODULE).exists():
            raise Missing("it needs --spdk PREFIX, and a build in which pkg-config found that SPDK")
        if not (tools.spdk / "bin" / program).exists():
            raise BenchError(f"--spdk {tools.spdk}: it has no bin/{program}")
        folder = scratch_folder(stack)
        self.socket = str(folder / "rpc")
        (folder / "config.json").write_text(json.dumps({"subsystems": [
            {"subsystem": name, "config": [{"method": m, "params": p} for m, p in methods]}
            for name, methods in calls.items()]}))
        self.process = Process(stack, [
            "env", f"RUNTIME_DIRECTORY={folder}", f"STATE_DIRECTORY={folder}",
            library_path(tools.spdk), "LD_PRELOAD=" + " ".join(map(tools.program, preload)),
            str(tools.spdk / "bin" / program), "--no-huge", "--no-pci", "-s", "1024", "-m",
            f"[{cpu}]", "-r", self.socket, "--disable-cpumask-locks", "--silence-noticelog",
            "--num-trace-entries", "0", "-c", str(folder / "config.json"), *options])
        deadline = time.monotonic() + START_S
        while not Path(self.socket).exists():
            if self.process.child.poll() is not None or time.monotonic() > deadline:
                raise BenchError(f"{self.process.command} did not start")
            time.sleep(0.05)
        time.sleep(0.05)  # from its bind() to its listen()
        self.call("framework_wait_init")

    def call(self, method: str) -> Any:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(START_S)
            connection.connect(self.socket)
            connection.sendall(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method}).encode())
            return json.loads(connection.makefile().readline())["result"]

    def holds(self) -> Iterator[list[str]]:
        """Stop the program, and read what reactor_holds.c prints."""
        self.process.child.terminate()
        for line in self.process.child.communicate(timeout=START_S)[0].splitlines():
            if line.startswith("hold "):
                yield line.split()[1:]


def calls_for(net: str) -> tuple[Calls, Calls]:
    """The target's configuration and the initiator's, for a net of ulnet or for "nvme"."""
    nid = free_nid("shm" if net == "shm" else "tcp")
    disk: Calls = {"bdev": [("bdev_malloc_create",
                             {"name": "M", "num_blocks": 32768, "block_size": 4096})]}
    if net != "nvme":
        return (disk | {"ulnet": [("ulnet_target_create", {"nids": [nid], "port": PORT}),
                                  ("ulnet_target_add_volume", {"name": "v", "bdev": "M"}),
                                  ("ulnet_target_start", {})]},
                {"bdev": [("bdev_ulnet_create",
                           {"name": "U", "target": nid, "port": PORT, "volume": "v"})]})
    address = {"trtype": "tcp", "adrfam": "ipv4", "traddr": nid.split("@")[0], "trsvcid": str(PORT)}
    return (disk | {"nvmf": [
        ("nvmf_create_transport", {"trtype": "tcp"}),
        ("nvmf_create_subsystem", {"nqn": NQN, "allow_any_host": True}),
        ("nvmf_subsystem_add_ns", {"nqn": NQN, "namespace": {"bdev_name": "M"}}),
        ("nvmf_subsystem_add_listener", {"nqn": NQN, "listen_address": address})]},
        # A keep-alive would time out while the pair is stopped.
        {"bdev": [("bdev_nvme_set_options", {"keep_alive_timeout_ms": 0}),
                  ("bdev_nvme_attach_controller", {"name": "N", "subnqn": NQN, **address})]})


class Pair:
    """bdevperf runs until it is killed. Both processes are stopped while others are measured."""

    def __init__(self, stack: ExitStack, tools: Tools, net: str, load: Load,
                 preload: list[str]) -> None:
        served, attached = calls_for(net)
        self.seconds = tools.seconds or RUN_S
        self.target = Spdk(stack, tools, tools.server_cpu, preload, served, "spdk_tgt")
        self.client = Spdk(stack, tools, tools.client_cpu, preload, attached, "bdevperf", "-q",
                           str(load.depth), "-o", str(load.size), "-w", f"rand{load.kind}", "-t",
                           "86400")

    def freeze(self) -> "Pair":
        self.client.process.freeze()
        self.target.process.freeze()
        return self

    def progress(self) -> tuple[int, float]:
        stats = self.client.call("bdev_get_iostat")
        bdev = stats["bdevs"][0]
        return bdev["num_read_ops"] + bdev["num_write_ops"], stats["ticks"] / stats["tick_rate"]

    def rate(self) -> float:
        with self.target.process.thawed(), self.client.process.thawed():
            time.sleep(self.seconds / 5)
            ops_before, began = self.progress()
            time.sleep(self.seconds)
            ops, ended = self.progress()
        return (ops - ops_before) / (ended - began)


def name_of(load: Load) -> str:
    return f"{size_name(load.size)} {load.kind}, depth {load.depth}"


def between_spdks(tools: Tools) -> Iterator[str]:
    cases, samples = [], {}
    for load in expand(tools.cases or BETWEEN_SPDKS):
        with ExitStack() as stack:
            nvme = run_of("NVMe/TCP", Pair(stack, tools, "nvme", load, []).freeze().rate)
            both = [Case(f"{net}, {name_of(load)}",
                         run_of("ulnet", Pair(stack, tools, net, load, [MODULE]).freeze().rate),
                         (nvme,)) for net in ("tcp", "shm")]
            samples.update(measure(both, tools.rounds))
            cases += both
    yield from table(cases, samples)


def reactor_holds(tools: Tools) -> Iterator[str]:
    """The longest calls into ulnet, from the start of both processes to their exit."""
    yield from table_head("Case", "Side", "Calls", "Over 1 ms", "Longest", "In")
    for load in expand(tools.cases or BETWEEN_SPDKS):
        for net in "tcp", "shm":
            with ExitStack() as stack:
                pair = Pair(stack, tools, net, load, ["devtools/bench/reactor-holds.so", MODULE])
                time.sleep(tools.seconds or 1)
                for side, spdk in ("bdevperf", pair.client), ("spdk_tgt", pair.target):
                    holds = list(spdk.holds())
                    name, _, _, longest = max(holds, key=lambda hold: int(hold[3]))
                    yield table_row(f"{net}, {name_of(load)}", side,
                                    *(f"{sum(int(hold[i]) for hold in holds):,}" for i in (1, 2)),
                                    f"{longest} µs", f"`{name}`")
