# SPDX-License-Identifier: BSD-3-Clause
"""What is compared with what."""

import os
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
          f"and {each:.1f} KiB more for each idle peer.\n")
    return [Case(Run(f"8 B rate among {IDLE_PEERS:,} idle peers", crowded.rate),
                 Run("none", alone.rate))]


GROUPS = {"shm": shm, "tcp": tcp, "memory": memory, "peers": peers}
