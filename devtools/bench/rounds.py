# SPDX-License-Identifier: BSD-3-Clause
"""Short interleaved rounds, and the table of their ratios."""

import statistics
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

# A cache line takes longer than this between CPUs that share no cache.
APART_NS = 110


@dataclass(frozen=True)
class Sample:
    rate: float  # operations a second
    line_ns: tuple[float, ...] = ()  # a cache line's time between the CPUs, around the run


@dataclass(frozen=True)
class Run:
    name: str
    sample: Callable[[], Sample]


@dataclass(frozen=True)
class Case:
    name: str
    ours: Run
    others: tuple[Run, ...]
    size: int = 0  # of an operation, if the figures are shown as bandwidth
    latency: bool = False


Samples = dict[Run, list[Sample]]
EachRound = Callable[[], AbstractContextManager[object]]


def run_of(name: str, rate: Callable[[], float]) -> Run:
    return Run(name, lambda: Sample(rate()))


def size_name(size: int) -> str:
    for unit, name in (1 << 20, "MiB"), (1 << 10, "KiB"):
        if size % unit == 0:
            return f"{size // unit} {name}"
    return f"{size:,} B"


def measure(cases: list[Case], rounds: int, each_round: EachRound = nullcontext) -> Samples:
    """The runs of one case follow each other at once, in an order that alternates."""
    runs = list(dict.fromkeys(run for case in cases for run in (*case.others[:1], case.ours,
                                                                *case.others[1:])))
    samples: Samples = {run: [] for run in runs}
    for number in range(rounds):
        if sys.stderr.isatty():
            print(f"round {number + 1} of {rounds}", end="\r", file=sys.stderr)
        with each_round():
            for run in runs if number % 2 == 0 else reversed(runs):
                samples[run].append(run.sample())
    return samples


def median_rate(samples: list[Sample]) -> float:
    return statistics.median(sample.rate for sample in samples)


def figure(samples: list[Sample], size: int, latency: bool) -> str:
    rate = median_rate(samples)
    if latency:
        return f"{1e9 / rate:,.0f} ns"
    if not size:
        return f"{rate / 1e6:.2f} M/s" if rate >= 1e6 else f"{rate:,.0f} /s"
    mib = rate * size / 2**20
    return f"{mib / 1024:.1f} GiB/s" if mib >= 1024 else f"{mib:.0f} MiB/s"


def ratios(ours: list[Sample], other: list[Sample]) -> list[float]:
    return [a.rate / b.rate for a, b in zip(ours, other)]


def median_ratio(case: Case, samples: Samples, column: int = 0) -> float:
    return statistics.median(ratios(samples[case.ours], samples[case.others[column]]))


def by_level(ours: list[Sample], other: list[Sample]) -> str:
    """The median ratio of the rounds in which the CPUs shared a cache, and of the others."""
    cells = []
    for apart in False, True:
        found = [a.rate / b.rate for a, b in zip(ours, other)
                 if all((ns > APART_NS) == apart for ns in a.line_ns + b.line_ns)]
        cells.append(f"{statistics.median(found):.2f} ({len(found)})" if found else "-")
    return " / ".join(cells)


def table_row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def table_head(*cells: str) -> Iterator[str]:
    yield table_row(*cells)
    yield "|" + "---|" * len(cells)


def table(cases: list[Case], samples: Samples) -> Iterator[str]:
    """Every case must have runs of the same names. A ratio is our rate over the other's."""
    first = cases[0]
    levels = bool(first.others and samples[first.ours][0].line_ns)
    yield from table_head("Case", first.ours.name, *(
        cell for other in first.others
        for cell in (other.name, "Ratio (middle half)", "Together / apart (rounds)")[:2 + levels]))
    for case in cases:
        ours = samples[case.ours]
        cells = [case.name, figure(ours, case.size, case.latency)]
        for other in case.others:
            low, middle, high = statistics.quantiles(ratios(ours, samples[other]), n=4,
                                                     method="inclusive")
            cells += [figure(samples[other], case.size, case.latency),
                      f"**{middle:.2f}** ({low:.2f}–{high:.2f})"]
            if levels:
                cells.append(by_level(ours, samples[other]))
        yield table_row(*cells)


def verdicts(cases: list[Case], samples: Samples) -> Iterator[str]:
    for column, other in enumerate(cases[0].others):
        medians = {case.name: median_ratio(case, samples, column) for case in cases}
        behind = [name for name, ratio in medians.items() if ratio < 1]
        yield ""
        yield (f"Beside {other.name}: geometric mean "
               f"**{statistics.geometric_mean(medians.values()):.2f}** over {len(cases)} cases; "
               f"behind in {'; '.join(behind) or 'none'}.")
