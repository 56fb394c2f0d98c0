# SPDX-License-Identifier: BSD-3-Clause
"""A server with idle peers, which is stopped whenever it is not being measured."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from rounds import Case, measure, run_of, table
from tools import Process, Tools

IDLE_PEERS = 1000


def resident_kib(process: Process) -> int:
    found = re.search(r"^Rss:\s*(\d+)",
                      Path(f"/proc/{process.child.pid}/smaps_rollup").read_text(), re.M)
    return int(found[1]) if found else 0


class Crowd:
    def __init__(self, stack: ExitStack, tools: Tools, nid: str, peers: int) -> None:
        self.tools, self.nid = tools, nid
        # The long timeout keeps the peers connected while they are stopped.
        self.server = Process(stack, [tools.program("app/ulnet-perf"), "-l", str(tools.server_cpu),
                                      "--", "--listen", nid, "--set", "timeout=3600"])
        self.server.await_line("ready")
        self.idle_kib = resident_kib(self.server)
        if peers:
            idle = Process(stack, [tools.program("devtools/bench/idle-peers"), nid, str(peers)])
            idle.await_line("ready")
            idle.freeze()
        self.crowded_kib = resident_kib(self.server)
        self.server.freeze()

    def rate(self) -> float:
        with self.server.thawed():
            return self.tools.rate("put", 8, "--connect", self.nid)


def crowd(tools: Tools) -> Iterator[str]:
    with ExitStack() as stack:
        crowded = Crowd(stack, tools, f"{os.getpid()}@shm1", IDLE_PEERS)
        alone = Crowd(stack, tools, f"{os.getpid()}@shm2", 0)
        cases = [Case("`shm`, 8 B", run_of(f"Among {IDLE_PEERS:,} idle peers", crowded.rate),
                      (run_of("Alone", alone.rate),))]
        yield from table(cases, measure(cases, tools.rounds))
    yield ""
    yield f"Each idle peer takes {(crowded.crowded_kib - crowded.idle_kib) / IDLE_PEERS:.1f} KiB."
