# SPDX-License-Identifier: BSD-3-Clause
"""A volume over two rails beside one, between two network namespaces. It needs root."""

import json
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from rounds import Case, Samples, measure, run_of, size_name, table
from tools import MIB, PORT, BenchError, Process, Tools, output_of
from troubles import isolate
from volumes import Load, expand, filled_file, scratch_folder

TWO_HOSTS = Path(__file__).resolve().parents[2] / "test/volume/two-hosts"
LOADS = ["read,write:1M:16"]
RATE = "1gbit"  # of each rail: low enough that the CPUs are not the limit
FILE_BYTES = 256 * MIB
RUN_S = 2.0
MOST_ROUNDS = 5


class Served:
    """A target and nbdkit, whose only configuration is a line that names their interfaces."""

    def __init__(self, stack: ExitStack, tools: Tools, net: str, interfaces: str,
                 port: int) -> None:
        folder = scratch_folder(stack)
        config, self.socket = folder / "lustre.conf", folder / "nbd.sock"
        self.seconds = tools.seconds or RUN_S
        config.write_text(f"options lnet networks={net}({interfaces})\n")
        target = Process(stack, [
            "ip", "netns", "exec", "target", tools.program("app/ulnet-target"), "--config",
            str(config), "--port", str(port), "--allow", f"*@{net}", "--state-dir", str(folder),
            "--volume", f"v={filled_file(folder / 'file', FILE_BYTES)}"])
        target.await_line("ready")
        stack.callback(target.end)
        nbdkit = Process(stack, [
            "ip", "netns", "exec", "client", "nbdkit", "-f", "-P", str(folder / "pid"),
            "-U", str(self.socket),
            tools.program("app/nbdkit-ulnet-plugin.so"), f"config={config}", f"port={port}",
            f"target=192.0.2.2@{net}", "volume=v"])
        while not (folder / "pid").exists():
            if nbdkit.child.poll() is not None:
                raise BenchError(f"{nbdkit.command} ended")
            time.sleep(0.02)
        stack.callback(nbdkit.end)

    def rate(self, load: Load) -> float:
        text = output_of([
            "fio", "--name=rails", "--ioengine=nbd", f"--uri=nbd+unix:///?socket={self.socket}",
            f"--rw={load.kind}", f"--bs={load.size}", f"--iodepth={load.depth}", "--time_based",
            f"--runtime={round(self.seconds * 1000)}ms", "--output-format=json"])
        return float(json.loads(text[text.index("{"):])["jobs"][0][load.kind]["iops"])


def rails(tools: Tools) -> Iterator[str]:
    loads = expand(tools.cases or LOADS)
    isolate(["ip", "tc", "nbdkit", "fio"])
    output_of(["mount", "-t", "tmpfs", "run", "/run"])
    cases: list[Case] = []
    samples: Samples = {}
    for layout in "two-subnets", "one-subnet":
        output_of([str(TWO_HOSTS), layout, RATE])
        with ExitStack() as stack:
            two = Served(stack, tools, "tcp", "eth0,eth1", PORT)
            one = Served(stack, tools, "tcp1", "eth0", PORT + 1)
            added = [Case(f"{layout}, {size_name(load.size)} {load.kind}, depth {load.depth}",
                          run_of(f"Two rails of {RATE}", partial(two.rate, load)),
                          (run_of("One", partial(one.rate, load)),), load.size) for load in loads]
            samples |= measure(added, min(tools.rounds, MOST_ROUNDS))
            cases += added
    yield from table(cases, samples)
