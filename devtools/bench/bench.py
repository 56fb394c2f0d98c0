#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""Compare ulnet with UCX and with the machine's floors, in short interleaved rounds."""

import argparse
import os
import shutil
import statistics
import sys
from contextlib import ExitStack
from pathlib import Path

from cases import GROUPS, MOST_ROUNDS, Case, Run, sweep
from plot import draw
from tools import BenchError, Tools, find_perftest


def measure(cases: list[Case], rounds: int) -> dict[Run, list[float]]:
    runs = list(dict.fromkeys(run for case in cases for run in (case.ours, case.beside)))
    rates: dict[Run, list[float]] = {run: [] for run in runs}
    for number in range(rounds):
        if sys.stderr.isatty():
            print(f"round {number + 1} of {rounds}", end="\r", file=sys.stderr)
        for run in runs if number % 2 == 0 else reversed(runs):
            rates[run].append(run.rate())
    return rates


def figure(case: Case, rates: list[float]) -> str:
    rate = statistics.median(rates)
    if case.latency:
        return f"{1e9 / rate:,.0f} ns"
    if not case.size:
        return f"{rate / 1e6:.2f} M/s"
    mib = rate * case.size / 2**20
    return f"{mib / 1024:.1f} GiB/s" if mib >= 1024 else f"{mib:.0f} MiB/s"


def row(case: Case, rates: dict[Run, list[float]]) -> str:
    ours, beside = rates[case.ours], rates[case.beside]
    ratios = [b / a if case.latency else a / b for a, b in zip(ours, beside)]
    low, middle, high = statistics.quantiles(ratios, n=4, method="inclusive")
    return (f"| {case.ours.name} | {figure(case, ours)} | {case.beside.name} | "
            f"{figure(case, beside)} | **{middle:.2f}** | {low:.2f} to {high:.2f} | "
            f"{len(ratios)} |")


def plot(tools: Tools, rounds: int, path: Path) -> None:
    sizes = sweep(tools)
    rates = measure([case for cases in sizes.values() for case in cases], rounds)
    draw(path, f"UCX {tools.ucx_version()}", {
        size: [statistics.median(rates[run]) for case in cases for run in (case.ours, case.beside)]
        for size, cases in sizes.items()
    })


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, epilog="It writes BUILD/perf.md and "
                                     "BUILD/perf.svg, from which doc/perf.md is made.")
    parser.add_argument("build", type=Path, help="a release build of ulnet")
    parser.add_argument("--group", action="append", choices=[*GROUPS, "plot"],
                        help="default: all but roce, which boots a guest")
    parser.add_argument("--rounds", type=int, default=15, help="slow groups take fewer")
    parser.add_argument("--ucx", help="the ucx_perftest to compare with")
    options = parser.parse_args()
    if options.rounds < 2:
        parser.error("--rounds must be 2 or more")
    return options


def main() -> None:
    options = read_options()
    cpus = sorted(os.sched_getaffinity(0))
    perftest = shutil.which(options.ucx) if options.ucx else find_perftest()
    if len(cpus) < 2:
        raise BenchError("it needs two CPUs")
    if perftest is None:
        raise BenchError(f"there is no {options.ucx or 'ucx_perftest'}: install ucx-utils, "
                         "or name one with --ucx")
    tools = Tools(options.build, Path(perftest).resolve(), cpus[0], cpus[1])
    lines = [f"UCX {tools.ucx_version()} from {tools.ucx_origin()}; CPUs {cpus[0]} and {cpus[1]}.",
             "", "| Case | ulnet | Beside | Its figure | Median ratio | Middle half | Rounds |",
             "|---|---|---|---|---|---|---|"]
    print(*lines, sep="\n", flush=True)
    for group in options.group or [*(name for name in GROUPS if name != "roce"), "plot"]:
        rounds = min(options.rounds, MOST_ROUNDS.get(group, options.rounds))
        if group == "plot":
            plot(tools, rounds, options.build / "perf.svg")
            continue
        with ExitStack() as stack:
            cases = GROUPS[group](tools, stack)
            rates = measure(cases, rounds)
        rows = [row(case, rates) for case in cases]
        print(*rows, sep="\n", flush=True)
        lines += rows
        (options.build / "perf.md").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    try:
        main()
    except BenchError as failure:
        sys.exit(f"bench: {failure}")
