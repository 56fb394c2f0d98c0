# SPDX-License-Identifier: BSD-3-Clause
"""ulnetd as a router between two tcp nets, beside plain TCP relays. It needs root.

The same ulnet-perf client and server share one CPU, and what lies between them has the other. The
relays get the client's connections through a redirect, so the client takes them for the server.
"""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from rounds import Case, measure, run_of, size_name, table
from tools import MIB, PORT, Process, Tools, output_of, parse_size
from troubles import isolate
from volumes import scratch_folder

ROUTED_SITE = Path(__file__).resolve().parents[2] / "test/hosts/routed-site"
SERVER, BEHIND_SOCAT, BEHIND_HAPROXY = "198.51.100.2", "198.51.100.3", "198.51.100.4"
LOADS = ["put:1M", "get:1M"]
RUN_S = 1.0
HAPROXY = """defaults
    mode tcp
    timeout connect 5s
    timeout client 1h
    timeout server 1h
listen relay
    bind :{port}
    server only {server}:{port}
"""


def on(host: str, cpu: int, *command: str) -> list[str]:
    return ["ip", "netns", "exec", host, "taskset", "-c", str(cpu), *command]


class Way:
    """A server, and the options with which a client reaches it."""

    def __init__(self, stack: ExitStack, tools: Tools, port: int, nid: str,
                 server_options: list[str], client_options: list[str]) -> None:
        self.tools = tools
        self.perf = [tools.program("app/ulnet-perf"), "--port", str(port)]
        self.options = ["--connect", nid, *client_options]
        server = Process(stack, on("server", tools.client_cpu, *self.perf, "--listen", nid,
                                   *server_options))
        server.await_line("ready")
        stack.callback(server.end)

    def rate(self, test: str, size: int) -> float:
        row = output_of(on("client", self.tools.client_cpu, *self.perf, *self.options, "--test",
                           test, "--size", str(size), "--sleep", "--json", "--time",
                           str(self.tools.seconds or RUN_S)))
        return float(json.loads(row)["ops_per_s"])


def routed(stack: ExitStack, tools: Tools, folder: Path) -> Way:
    for host in "client", "server":
        config = folder / f"{host}.conf"
        config.write_text(config.read_text().replace("[11-12]", "11"))
    daemon = Process(stack, on("router1", tools.server_cpu, tools.program("app/ulnetd"), "--port",
                               str(PORT), "--config", str(folder / "router1.conf")))
    daemon.await_line("ready")
    return Way(stack, tools, PORT, f"{SERVER}@tcp1", ["--config", str(folder / "server.conf")],
               ["--config", str(folder / "client.conf")])


def relayed(stack: ExitStack, tools: Tools, address: str, port: int, *relay: str) -> Way:
    output_of(["ip", "-n", "server", "address", "add", f"{address}/24", "dev", "far"])
    output_of(["ip", "-n", "client", "route", "add", address, "via", "192.0.2.11"])
    output_of(on("router1", tools.server_cpu, "nft",
                 f"add rule ip relays entry tcp dport {port} redirect"))
    Process(stack, on("router1", tools.server_cpu, *relay))
    return Way(stack, tools, port, f"{address}@tcp", ["--set", "accept_nat=1"], [])


def router(tools: Tools) -> Iterator[str]:
    loads = [(load.partition(":")[0], parse_size(load.partition(":")[2]))
             for load in tools.cases or LOADS]
    isolate(["ip", "nft", "socat", "haproxy"])
    output_of(["mount", "-t", "tmpfs", "run", "/run"])
    with ExitStack() as stack:
        folder = scratch_folder(stack)
        output_of([str(ROUTED_SITE), str(folder)])
        output_of(on("router1", tools.server_cpu, "nft", "add table ip relays; add chain ip relays "
                     "entry { type nat hook prerouting priority 0; }"))
        (folder / "haproxy.cfg").write_text(HAPROXY.format(server=BEHIND_HAPROXY, port=PORT + 2))
        ours = routed(stack, tools, folder)
        relays = {
            "socat": relayed(stack, tools, BEHIND_SOCAT, PORT + 1, "socat", f"-b{MIB // 4}",
                             f"TCP-LISTEN:{PORT + 1},fork,nodelay",
                             f"TCP:{BEHIND_SOCAT}:{PORT + 1},nodelay"),
            "HAProxy": relayed(stack, tools, BEHIND_HAPROXY, PORT + 2, "haproxy", "-f",
                               str(folder / "haproxy.cfg"))}
        cases = [Case(f"{size_name(size)} {test.upper()}",
                      run_of("ulnetd", partial(ours.rate, test, size)),
                      tuple(run_of(name, partial(way.rate, test, size))
                            for name, way in relays.items()), size) for test, size in loads]
        yield from table(cases, measure(cases, tools.rounds))
