# SPDX-License-Identifier: BSD-3-Clause
"""One short run of each program that is compared. Every result is operations per second."""

import json
import os
import socket
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

LIMIT_S = 120
RUN_S = 0.25


class BenchError(Exception):
    """A program is missing or failed."""


def output_of(command: list[str], env: dict[str, str] | None = None) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, env=env, timeout=LIMIT_S)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BenchError(f"{command[0]}: {error}") from error
    if done.returncode != 0:
        raise BenchError(f"{' '.join(command)} failed: {(done.stderr or done.stdout).strip()}")
    return done.stdout


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def is_listening(port: int) -> bool:
    rows = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines())
    return any(row[1].endswith(f":{port:04X}") and row[3] == "0A" for row in rows)


@dataclass
class Tools:
    build: Path
    perftest: Path
    client_cpu: int
    server_cpu: int

    def program(self, name: str) -> str:
        return str(self.build / name)

    def ulnet(self, test: str, size: int, *options: str) -> float:
        row = json.loads(output_of([
            "taskset", "-c", f"{self.client_cpu},{self.server_cpu}", self.program("app/ulnet-perf"),
            "--test", test, "--size", str(size), "--time", str(RUN_S), "--json", *options,
        ]))
        return float(row["ops_per_s"])

    def ucx_version(self) -> str:
        first = output_of([str(self.perftest.with_name("ucx_info")), "-v"]).splitlines()[0]
        return first.replace("=", " ").split("ersion")[1].strip(": ").split()[0]

    def ucx(self, test: str, size: int, transports: str, count: int) -> float:
        port = free_port()
        env = {**os.environ, "UCX_TLS": transports, "UCX_NET_DEVICES": "lo"}
        if transports != "tcp":
            del env["UCX_NET_DEVICES"]
        common = [str(self.perftest), "-p", str(port), "-c"]
        with subprocess.Popen([*common, str(self.server_cpu)], env=env,
                              stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
            try:
                while not is_listening(port) and server.poll() is None:
                    time.sleep(0.005)
                text = output_of([
                    *common, str(self.client_cpu), "-t", test, "-s", str(size), "-n", str(count),
                    "-w", str(count // 10), "-f", "-v", "127.0.0.1",
                ], env)
            finally:
                server.kill()
        fields = [line for line in text.splitlines() if line.count(",") == 7][-1].split(",")
        return 1e6 / float(fields[3]) if test == "tag_lat" else float(fields[7])

    def floor(self, kind: str) -> float:
        return float(output_of([self.program("devtools/bench/floors"), kind,
                                str(self.client_cpu), str(self.server_cpu)]))

    def small_rate(self, *options: str) -> float:
        return float(output_of([self.program("devtools/bench/slow-registration"),
                                str(self.client_cpu), str(self.server_cpu), *options]))
