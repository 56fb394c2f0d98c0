# SPDX-License-Identifier: BSD-3-Clause
"""The benchmark's cases: each pairs a run of ulnet with the run that it is compared to."""

import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from crowd import Crowd
from tools import Tools

KIB, MIB = 1 << 10, 1 << 20
IDLE_PEERS = 1000


@dataclass(frozen=True)
class Run:
    name: str
    rate: Callable[[], float]


@dataclass(frozen=True)
class Case:
    ours: Run
    beside: Run
    size: int = 0  # of an operation, if the figures are shown as bandwidth
    latency: bool = False


def ulnet(tools: Tools, name: str, test: str, size: int, *options: str) -> Run:
    return Run(name, partial(tools.ulnet, test, size, *options))


def shm(tools: Tools, _: ExitStack) -> list[Case]:
    def ucx(test: str, size: int, count: int) -> Run:
        return Run(f"UCX `{test}`", partial(tools.ucx, test, size, "sm,self", count))

    latency = ulnet(tools, "`shm`, 8 B latency", "lat", 8)
    put = ulnet(tools, "`shm`, 1 MiB `put`", "put", MIB)
    medium, large = ucx("tag_bw", 64 * KIB, 15000), ucx("tag_bw", MIB, 1500)
    return [
        Case(latency, ucx("tag_lat", 8, 500000), latency=True),
        Case(latency, Run("a cache line", partial(tools.floor, "line")), latency=True),
        Case(ulnet(tools, "`shm`, 8 B rate", "put", 8), ucx("tag_bw", 8, 3000000)),
        Case(ulnet(tools, "`shm`, 4 KiB `put`", "put", 4 * KIB), ucx("tag_bw", 4 * KIB, 500000),
             4 * KIB),
        Case(ulnet(tools, "`shm`, 64 KiB `put`", "put", 64 * KIB), medium, 64 * KIB),
        Case(ulnet(tools, "`shm`, 64 KiB `get`", "get", 64 * KIB), medium, 64 * KIB),
        Case(put, large, MIB),
        Case(ulnet(tools, "`shm`, 1 MiB `get`", "get", MIB), large, MIB),
        Case(put, Run("`memcpy`", partial(tools.floor, "memcpy")), MIB),
        Case(ulnet(tools, "`shm`, 1 MiB, `--memory user`", "put", MIB, "--memory", "user"), large,
             MIB),
    ]


def tcp(tools: Tools, _: ExitStack) -> list[Case]:
    def ucx(test: str, size: int, count: int) -> Run:
        return Run(f"UCX `{test}`", partial(tools.ucx, test, size, "tcp", count))

    net = ("--net", "tcp")
    return [
        Case(ulnet(tools, "`tcp`, 8 B latency", "lat", 8, *net), ucx("tag_lat", 8, 15000),
             latency=True),
        Case(ulnet(tools, "`tcp`, 8 B rate", "put", 8, *net), ucx("tag_bw", 8, 50000)),
        Case(ulnet(tools, "`tcp`, 1 MiB `put`", "put", MIB, *net), ucx("tag_bw", MIB, 400), MIB),
    ]


def memory(tools: Tools, _: ExitStack) -> list[Case]:
    def keys(name: str, mode: str) -> Run:
        return ulnet(tools, name, "put", 64 * KIB, "--set", f"registration={mode}")

    return [
        Case(keys("`shm`, 64 KiB, `fastreg`", "fastreg"), keys("`global`", "global"), 64 * KIB),
        Case(Run("8 B rate while bulk awaits 10 ms registrations",
                 partial(tools.small_rate, "bulk")), Run("no bulk", tools.small_rate)),
    ]


def peers(tools: Tools, stack: ExitStack) -> list[Case]:
    crowded = Crowd(stack, tools, f"{os.getpid()}@shm1", IDLE_PEERS)
    alone = Crowd(stack, tools, f"{os.getpid()}@shm2", 0)
    each = (crowded.crowded_kib - crowded.idle_kib) / IDLE_PEERS
    print(f"An idle server has {alone.idle_kib / KIB:.1f} MiB resident, "
          f"and {each:.1f} KiB more for each idle peer.", file=sys.stderr)
    return [Case(Run(f"8 B rate among {IDLE_PEERS:,} idle peers", crowded.rate),
                 Run("none", alone.rate))]


def tail(tools: Tools, _: ExitStack) -> list[Case]:
    def case(net: str) -> Case:
        worst, median = (partial(tools.percentile, name, "--net", net) for name in ("p999", "p50"))
        return Case(Run(f"`{net}`, 8 B latency, p99.9", worst), Run("its median", median),
                    latency=True)

    return [case("shm"), case("tcp")]


def cold(tools: Tools, _: ExitStack) -> list[Case]:
    cases = []
    for name, size in ("8 B", 8), ("4 KiB", 4 * KIB), ("64 KiB", 64 * KIB), ("1 MiB", MIB):
        warm = ulnet(tools, "one warm buffer", "put", size)
        for how, options in (("1 GiB working set", ["--working-set", "1G"]),
                             ("source rewritten", ["--rewrite"])):
            cases.append(Case(ulnet(tools, f"`shm`, {name}, {how}", "put", size, *options), warm,
                              size if size >= KIB else 0))
    return cases


def roce(tools: Tools, _: ExitStack) -> list[Case]:
    """The guest runs all rounds at once; each call of a Run pops the result of one round."""
    rates = tools.in_guest("bench-bandwidth")
    return [Case(Run("Soft-RoCE, 1 MiB `put`", rates["ulnet"].pop),
                 Run("`ib_write_bw`", rates["ib_write_bw"].pop), MIB)]


def sweep(tools: Tools) -> dict[int, list[Case]]:
    """For the plot: latency and bandwidth on shm at each size."""
    def pair(size: int, test: str, theirs: str, count: int) -> Case:
        return Case(ulnet(tools, "ulnet", test, size),
                    Run("UCX", partial(tools.ucx, theirs, size, "sm,self", count)))

    return {size: [pair(size, "lat", "tag_lat", 400 * MIB // (size + 2 * KIB)),
                   pair(size, "put", "tag_bw", 1024 * MIB // (size + 256))]
            for size in (8, 64, 512, 2 * KIB, 4 * KIB, 16 * KIB, 64 * KIB, 256 * KIB, MIB)}


GROUPS = {"shm": shm, "tcp": tcp, "tail": tail, "cold": cold, "memory": memory, "peers": peers,
          "roce": roce}
# Fewer rounds for the groups that are slow to start or to run.
MOST_ROUNDS = {"tail": 5, "cold": 3, "roce": 5, "plot": 5}
