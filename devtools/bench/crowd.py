# SPDX-License-Identifier: BSD-3-Clause
"""A server with idle peers, which is stopped whenever it is not being measured."""

import re
import signal
import subprocess
from contextlib import ExitStack
from pathlib import Path

from tools import BenchError, Tools


def resident_kib(pid: int) -> int:
    found = re.search(r"^Rss:\s*(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.M)
    return int(found[1]) if found else 0


def start(stack: ExitStack, command: list[str]) -> "subprocess.Popen[str]":
    process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    stack.callback(process.kill)
    if process.stdout is None or "ready" not in process.stdout.readline():
        raise BenchError(f"{' '.join(command)} did not start")
    return process


class Crowd:
    def __init__(self, stack: ExitStack, tools: Tools, nid: str, peers: int) -> None:
        self.tools, self.nid = tools, nid
        # The long timeout keeps the peers connected while they are stopped.
        self.server = start(stack, [tools.program("app/ulnet-perf"), "-l", str(tools.server_cpu),
                                    "--", "--listen", nid, "--set", "timeout=3600"])
        self.idle_kib = resident_kib(self.server.pid)
        if peers:
            start(stack, [tools.program("devtools/bench/idle-peers"), nid,
                          str(peers)]).send_signal(signal.SIGSTOP)
        self.crowded_kib = resident_kib(self.server.pid)
        self.server.send_signal(signal.SIGSTOP)

    def rate(self) -> float:
        self.server.send_signal(signal.SIGCONT)
        try:
            return self.tools.ulnet("put", 8, "--connect", self.nid)
        finally:
            self.server.send_signal(signal.SIGSTOP)
