# SPDX-License-Identifier: BSD-3-Clause
"""Messages whose every byte is written and checked (work.c), beside UCX and at size limits."""

import itertools
import os
import re
import shlex
import shutil
import statistics
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from plot import draw
from rounds import (Case, Run, Sample, measure, median_rate, median_ratio, size_name, table,
                    table_head, table_row, verdicts)
from tools import KIB, BenchError, Missing, Process, Tools, output_of, parse_size

BESIDE_UCX = ["shm:pingpong:8,512,4K,64K", "shm:stream:8,512,2K,4K,8K,64K,1M",
              "shm:stream:4K,1M:malloc", "tcp:pingpong:8,4K", "tcp:stream:1M"]
# The last size before ulnet changes how it carries a payload.
PROTOCOL_CHANGES = ["shm:pingpong,stream:255,256,2047,3976,16383,32K,64K",
                    "shm:pingpong,stream:32K:malloc,plain", "tcp:pingpong,stream:4K,8704,64K",
                    "tcp:pingpong,stream:4K:plain"]
VOLUME_CHANGES = 8 * KIB, 32 * KIB, 64 * KIB
PLOTTED = "8,64,512,2K,4K,16K,64K,256K,1M"
MEMORY_NAMES = {"own": "", "malloc": ", from `malloc`", "plain": ", unregistered"}
RUN_S = 0.04


@dataclass(frozen=True)
class Work:
    net: str
    test: str
    size: int
    memory: str

    def case(self, ours: Run, *others: Run) -> Case:
        name = (f"`{self.net}` {'stream' if self.test == 'stream' else 'ping-pong'}, "
                f"{size_name(self.size)}{MEMORY_NAMES[self.memory]}")
        return Case(name, ours, others, self.size if self.size >= KIB else 0,
                    latency=self.test == "pingpong")


def expand(patterns: list[str]) -> list[Work]:
    works = []
    for pattern in patterns:
        found = re.fullmatch(r"((?:,?(?:shm|tcp))+):((?:,?(?:pingpong|stream))+):([\dKM,]+)"
                             r"(?::((?:,?(?:own|malloc|plain))+))?", pattern)
        if not found:
            raise BenchError(f"--case {pattern}: write NETS:TESTS:SIZES[:MEMORY], such as "
                             "shm,tcp:pingpong,stream:8,4K:own,malloc,plain")
        nets, tests, sizes, memories = (part.split(",") for part in found.groups("own"))
        works += [Work(net, test, parse_size(size), memory)
                  for net in nets for memory in memories for test in tests for size in sizes]
    return works


class Library:
    """The benchmark on one library. Its processes are new in each round, as is their memory."""

    def __init__(self, tools: Tools, name: str, *command: str) -> None:
        self.tools, self.name, self.command = tools, name, command
        self.pairs: dict[str, Process] = {}

    def start(self, stack: ExitStack, net: str) -> Process:
        self.pairs[net] = Process(stack, [*self.command, net, str(self.tools.client_cpu),
                                          str(self.tools.server_cpu)])
        return self.pairs[net]

    def sample(self, work: Work) -> Sample:
        rate, *line_ns = map(float, self.pairs[work.net].ask(
            f"{work.test} {work.size} {work.memory} {self.tools.seconds or RUN_S}").split())
        return Sample(rate, tuple(line_ns))

    def run(self, work: Work) -> Run:
        return Run(self.name, partial(self.sample, work))


@contextmanager
def started(libraries: list[Library], works: list[Work]) -> Iterator[None]:
    with ExitStack() as stack:
        nets = {work.net for work in works}
        for pair in [library.start(stack, net) for library in libraries for net in nets]:
            pair.await_line("ready")
        yield


def ulnet(tools: Tools, name: str, build: Path) -> Library:
    return Library(tools, name, *tools.with_library(build, "devtools/bench/work-ulnet"))


def ucx(tools: Tools) -> Library:
    """Link the benchmark with the UCX under --ucx, or else with the one that pkg-config finds."""
    env = dict(os.environ)
    if tools.ucx:
        env["PKG_CONFIG_LIBDIR"] = env["PKG_CONFIG_PATH"] = str(tools.ucx / "lib/pkgconfig")
    if subprocess.run(["pkg-config", "--exists", "ucx"], env=env).returncode != 0:
        if tools.ucx:
            raise BenchError(f"--ucx {tools.ucx}: it has no lib/pkgconfig/ucx.pc")
        raise Missing("pkg-config finds no UCX: install libucx-dev, or pass --ucx PREFIX")
    version, libdir, flags = (output_of(["pkg-config", *query, "ucx"], env).strip() for query in (
        ["--modversion"], ["--variable=libdir"], ["--cflags", "--libs"]))
    program = tools.program("devtools/bench/work-ucx")
    output_of(["cc", "-O3", "-o", program, str(Path(__file__).with_name("work_ucx.c")),
               tools.program("devtools/bench/libwork.a"), *shlex.split(flags),
               f"-Wl,-rpath,{libdir}"])
    return Library(tools, f"UCX {version}", program)


def beside_ucx(tools: Tools) -> Iterator[str]:
    works = expand(tools.cases or BESIDE_UCX)
    libraries = [ulnet(tools, "ulnet", tools.build), ucx(tools)]
    if tools.base:
        libraries.append(ulnet(tools, "the base build", tools.base))
    cases = [work.case(*(library.run(work) for library in libraries)) for work in works]
    samples = measure(cases, tools.rounds, partial(started, libraries, works))
    yield from table(cases, samples)
    yield from verdicts(cases, samples)


def volume_cliffs(tools: Tools) -> Iterator[tuple[str, float]]:
    """The name of each case, and how many times as long one more byte takes."""
    sizes = ",".join(f"{size},{size + 1}" for size in VOLUME_CHANGES)
    for net, (kind, reads) in itertools.product(("shm", "tcp"), (("read", 100), ("write", 0))):
        rounds = [[row["ops_per_s"] for row in tools.perf(
            "--net", net, "--test", "volume", "--depth", "1", "--reads", str(reads), "--size",
            sizes, seconds=RUN_S / 2)] for _ in range(tools.rounds)]
        for at, size in enumerate(VOLUME_CHANGES):
            yield (f"`{net}` volume {kind}, {size_name(size)}",
                   statistics.median(rates[2 * at] / rates[2 * at + 1] for rates in rounds))


def cliffs(tools: Tools) -> Iterator[str]:
    works = expand(tools.cases or PROTOCOL_CHANGES)
    ours = ulnet(tools, "ulnet", tools.build)
    cases = [work.case(ours.run(work), ours.run(replace(work, size=work.size + 1)))
             for work in works]
    samples = measure(cases, tools.rounds, partial(started, [ours], works))
    steps = {case.name: median_ratio(case, samples) for case in cases}
    if not tools.cases:
        steps.update(volume_cliffs(tools))
    yield from table_head("Case", "One more byte takes")
    yield from (table_row(name, f"{step:.2f}") for name, step in steps.items())
    worst = max(steps, key=steps.__getitem__)
    yield ""
    yield f"One more byte takes at most **{steps[worst]:.2f}** times as long: {worst}."


def plot(tools: Tools) -> Iterator[str]:
    if shutil.which("gnuplot") is None:
        raise Missing("it needs gnuplot")
    works = expand([f"shm:pingpong,stream:{PLOTTED}"])
    libraries = [ulnet(tools, "ulnet", tools.build), ucx(tools)]
    cases = [work.case(*(library.run(work) for library in libraries)) for work in works]
    samples = measure(cases, tools.rounds, partial(started, libraries, works))
    points: dict[int, list[float]] = {}
    for work, case in zip(works, cases):
        points.setdefault(work.size, []).extend(median_rate(samples[run])
                                                for run in (case.ours, *case.others))
    draw(tools.build / "perf.svg", libraries[1].name, points)
    yield "![Latency and bandwidth on shm against message size, for ulnet and UCX](perf.svg)"
