# SPDX-License-Identifier: BSD-3-Clause
"""Many clients of one server: 10,000 that connect at once and stay idle, and 100 that are busy."""

import itertools
import re
import statistics
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from rounds import Case, measure, median_ratio, run_of, table_head, table_row
from tools import KIB, MIB, PORT, BenchError, Process, Tools, free_nid
from volumes import Load, Outcome, filled_file, scratch_folder, start_target

CROWDS = ["shm:10000", "tcp:10000"]
PEERS_PER_PROCESS = 1000  # each peer takes several descriptors
INCAST_CLIENTS = 100
INCAST_S = 1
INCASTS = {"`put`, 64 KiB": ["--test", "put", "--size", "64K"],
           "`volume`, 4 KiB, half writes": ["--test", "volume", "--reads", "50"]}
PROCESSES = 32
POOL_IDLE_S = 2
SETTLE_S = 3 * POOL_IDLE_S


class Server:
    """A ulnet-perf server, which is stopped whenever it is not being measured."""

    def __init__(self, stack: ExitStack, tools: Tools, net: str) -> None:
        self.tools, self.nid = tools, free_nid(net)
        self.process = Process(stack, [
            tools.program("app/ulnet-perf"), "--lcores", f"0@{tools.server_cpu}", "--",
            "--listen", self.nid, "--port", str(PORT), "--set", f"pool_idle={POOL_IDLE_S}"])
        self.process.await_line("ready")
        self.process.freeze()

    def resident_kib(self) -> int:
        text = Path(f"/proc/{self.process.child.pid}/smaps_rollup").read_text()
        return int(text.split("Rss:")[1].split()[0])

    def settled_kib(self) -> int:
        with self.process.thawed():
            time.sleep(SETTLE_S)
        return self.resident_kib()

    def rate(self) -> float:
        with self.process.thawed():
            return self.tools.rate("put", 8, "--connect", self.nid, "--port", str(PORT))


def connect_at_once(server: Server, crowds: list[Process]) -> tuple[float, str]:
    """The server is stopped until every peer has dialled. Returns the time, and the failures."""
    for crowd in crowds:
        crowd.tell("dial")
    for crowd in crowds:
        crowd.await_line("dialled")
    with server.process.thawed():
        began = time.monotonic()
        for crowd in crowds:
            crowd.tell("wait")
        answers = [crowd.await_line().strip().split(" ", 1) for crowd in crowds]
        took = time.monotonic() - began
    failed = sum(int(count) for count, _ in answers)
    reasons = {reason for count, reason in answers if count != "0"}
    return took, f"**{failed:,}**" + (f" ({'; '.join(sorted(reasons))})" if failed else "")


def crowd_row(tools: Tools, net: str, peers: int) -> str:
    with ExitStack() as stack:
        crowded, alone = Server(stack, tools, net), Server(stack, tools, net)
        # One client's visit first, so that its pools are not charged to the crowd.
        crowded.rate()
        before = crowded.resident_kib()
        with ExitStack() as visit:
            crowds = [Process(visit, [tools.program("devtools/bench/idle-peers"), crowded.nid,
                                      str(first + 1), str(min(PEERS_PER_PROCESS, peers - first))])
                      for first in range(0, peers, PEERS_PER_PROCESS)]
            for crowd in crowds:
                crowd.await_line("ready")
            took, failures = connect_at_once(crowded, crowds)
            peak = crowded.resident_kib()
            # Idle peers on other hosts would take none of this host's CPU.
            for crowd in crowds:
                crowd.freeze()
            idle = crowded.settled_kib()
            case = Case("", run_of("crowded", crowded.rate), (run_of("alone", alone.rate),))
            ratio = median_ratio(case, measure([case], tools.rounds))
        after = crowded.settled_kib()
    return table_row(f"{peers:,} on `{net}`", failures, f"{took:.1f} s",
                     f"{(peak - before) / peers:.1f} KiB", f"**{(idle - before) / peers:.1f} KiB**",
                     f"**{ratio:.2f}**", f"{before / KIB:.0f}, {idle / KIB:.0f}, {after / KIB:.0f}")


def crowd(tools: Tools) -> Iterator[str]:
    wanted = [re.fullmatch(r"(shm|tcp):([1-9]\d{0,4})", text) for text in tools.cases or CROWDS]
    if not all(wanted):
        raise BenchError("--case: write NET:PEERS, such as tcp:1000")
    yield from table_head("Peers", "Failed", "All answered in", "Each, at first", "Each, idle",
                          "An active peer's rate", "MiB before, with and after them")
    for found in filter(None, wanted):
        yield crowd_row(tools, found[1], int(found[2]))


def processes_row(tools: Tools) -> str:
    with ExitStack() as stack:
        nid, file = free_nid("tcp"), filled_file(scratch_folder(stack) / "file", 64 * MIB)
        start_target(stack, tools, tools.build, nid, "--volume", f"v={file}")
        clients = [Process(stack, ["taskset", "-c", str(tools.client_cpu),
                                   tools.program("devtools/bench/volume-load"), nid, "v", "sleep"])
                   for _ in range(PROCESSES)]
        for client in clients:
            client.await_line("ready")
        for client in clients:
            client.tell(Load("write", 4 * KIB, 8).line(tools.seconds or INCAST_S))
        outcomes = [Outcome.read(client.await_line()) for client in clients]
    if any(outcome.failed for outcome in outcomes):
        raise BenchError(f"I/O failed among {PROCESSES} processes")
    rates = [outcome.rate for outcome in outcomes]
    return table_row(f"{PROCESSES} processes on `tcp`, 4 KiB writes to `ulnet-target`",
                     f"{sum(rates):,.0f} /s", f"{min(rates) / statistics.mean(rates):.2f}")


def incast(tools: Tools) -> Iterator[str]:
    yield from table_head("Clients", "Their sum", "The slowest, of the mean")
    for net, (name, options) in itertools.product(("shm", "tcp"), INCASTS.items()):
        row, = tools.perf("--net", net, "--clients", str(INCAST_CLIENTS), "--depth", "16", *options,
                          seconds=INCAST_S)
        yield table_row(f"{INCAST_CLIENTS} on `{net}`, {name}", f"{row['ops_per_s']:,.0f} /s",
                        f"**{row['fairness']['slowest_of_mean']:.2f}**")
    yield processes_row(tools)
