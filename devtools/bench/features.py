# SPDX-License-Identifier: BSD-3-Clause
"""What each feature costs beside the plain way, through every interface, at odd sizes."""

import itertools
import re
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from rounds import Case, Sample, figure, measure, run_of, size_name, table, table_head, table_row
from tools import KIB, MIB, PORT, BenchError, Process, Tools, free_nid, output_of
from volumes import filled_file, scratch_folder, start_target

GUEST_LIMIT_S = 900
MOST_ROUNDS = 3
NETS = "shm", "tcp"
ROW_S = 0.02
SIZES = 513, 12801, 70145, 500225  # one byte more than whole blocks, which --pi needs
FEATURES: dict[str, list[str]] = {
    "Plain": [], "17 pieces": ["--frags", "17"], "`pi`": ["--pi"],
    "`malloc`, registered": ["--memory", "user"], "Unregistered": ["--memory", "unregistered"],
    "Sleeping": ["--sleep"]}
PACES: dict[str, list[str]] = {"back to back": [], "2,000 a second, polling": ["--rate", "2000"],
                               "2,000 a second, sleeping": ["--rate", "2000", "--sleep"]}


def features(tools: Tools) -> Iterator[str]:
    """Each feature's rate as a share of the plain rate."""
    if not set(tools.cases) <= set(NETS):
        raise BenchError("--case: give shm or tcp")
    rates: dict[tuple[str, str, int], dict[str, list[float]]] = defaultdict(
        lambda: defaultdict(list))
    for _, net, (tests, reads), (feature, options) in itertools.product(
            range(min(tools.rounds, MOST_ROUNDS)), tools.cases or NETS,
            [("lat,put,get,request,volume", 100), ("request,volume", 0)], FEATURES.items()):
        cut = "--pi" in options
        for row in tools.perf("--net", net, "--test", tests, "--reads", str(reads), "--size",
                              ",".join(str(size - cut) for size in SIZES), *options, seconds=ROW_S):
            test = f"`{row['test']}`"
            if row["test"] in ("request", "volume"):
                test += " read" if reads else " write"
            rates[net, test, row["size"] + cut][feature].append(row["ops_per_s"])
    yield from table_head("Case", *FEATURES)
    for (net, test, size), found in rates.items():
        plain, *others = found.values()
        yield table_row(
            f"`{net}` {test}, {size_name(size)}",
            figure([Sample(rate) for rate in plain], size if size > KIB else 0, test == "`lat`"),
            *(f"{statistics.median(a / b for a, b in zip(other, plain)):.2f}" for other in others))


def keys(tools: Tools) -> Iterator[str]:
    def registered(mode: str) -> float:
        return tools.rate("put", 64 * KIB, "--set", f"registration={mode}")

    def small_rate(*options: str) -> float:
        return float(output_of([tools.program("devtools/bench/slow-registration"),
                                str(tools.client_cpu), str(tools.server_cpu), *options]))

    cases = [
        Case("`shm`, 64 KiB, `fastreg` beside `global`",
             run_of("With", partial(registered, "fastreg")),
             (run_of("Without", partial(registered, "global")),), 64 * KIB),
        Case("`shm`, 8 B, while bulk awaits 10 ms registrations",
             run_of("With", partial(small_rate, "bulk")), (run_of("Without", small_rate),)),
    ]
    yield from table(cases, measure(cases, min(tools.rounds, MOST_ROUNDS)))


def waits(tools: Tools) -> Iterator[str]:
    """A lone I/O's latency, when the cores poll and when each I/O has to wake them."""
    yield from table_head("4 KiB volume reads, one at a time", "p50", "p99", "p99.9",
                          "CPU of client, server")
    for net, (name, options) in itertools.product(NETS, PACES.items()):
        row, = tools.perf("--net", net, "--test", "volume", "--depth", "1", *options, seconds=1)
        yield table_row(f"`{net}`, {name}",
                        *(f"{row['lat_ns'][key] / 1000:.1f} µs" for key in ("p50", "p99", "p999")),
                        "{client:.0f}%, {server:.0f}%".format(**row["cpu_percent"]))


def start_up(tools: Tools) -> Iterator[str]:
    yield from table_head("Net", "A target is ready", "`ulnetctl ping` ends",
                          "A client connects and opens a volume", "The target stops")
    for net in NETS:
        rounds = []
        for _ in range(min(tools.rounds, MOST_ROUNDS)):
            with ExitStack() as stack:
                nid, file = free_nid(net), filled_file(scratch_folder(stack) / "file", MIB)
                began = time.monotonic()
                target = start_target(stack, tools, tools.build, nid, "--volume", f"v={file}")
                ready = time.monotonic()
                output_of([tools.program("app/ulnetctl"), "ping", nid, "--port", str(PORT)])
                pinged = time.monotonic()
                client = Process(stack, [tools.program("devtools/bench/volume-load"), nid, "v",
                                         "sleep"])
                open_s = float(client.await_line("ready").split()[1])
                client.child.kill()
                stopping = time.monotonic()
                target.child.terminate()
                target.child.wait()
                rounds.append((ready - began, pinged - ready, open_s, time.monotonic() - stopping))
        yield table_row(f"`{net}`", *(f"{statistics.median(times) * 1000:.1f} ms"
                                      for times in zip(*rounds)))


def roce(tools: Tools) -> Iterator[str]:
    """The guest runs all its rounds at once; each run here pops the result of one."""
    text = output_of([str(Path(__file__).parents[2] / "test/guest/run"), str(tools.build),
                      "bench-bandwidth"], limit_s=GUEST_LIMIT_S)
    ours, bare = ([float(rate) for rate in re.findall(rf"^# rate {name} (\S+)$", text, re.M)]
                  for name in ("ulnet", "ib_write_bw"))
    if not ours or len(ours) != len(bare):
        raise BenchError(f"the guest did not finish its rounds: {text.strip()}")
    cases = [Case("Soft-RoCE, 1 MiB `put`", run_of("ulnet", ours.pop),
                  (run_of("`ib_write_bw`", bare.pop),), MIB)]
    yield from table(cases, measure(cases, len(ours)))
