# SPDX-License-Identifier: BSD-3-Clause
"""One short run of each program that is compared. Every result is operations per second."""

import json
import os
import re
import shutil
import socket
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

LIMIT_S = 120
GUEST_LIMIT_S = 900
RUN_S = 0.25


class BenchError(Exception):
    """A program is missing or failed."""


def output_of(command: list[str], env: dict[str, str] | None = None, limit_s: int = LIMIT_S) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, env=env, timeout=limit_s)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BenchError(f"{command[0]}: {error}") from error
    if done.returncode != 0:
        raise BenchError(f"{' '.join(command)} failed: {(done.stderr or done.stdout).strip()}")
    return done.stdout


def find_perftest() -> str | None:
    """ucx_perftest from a conda environment, as it is newer than Debian's, or else from PATH."""
    roots = [os.environ.get("MAMBA_ROOT_PREFIX", "~/micromamba"), "~/.local/share/mamba",
             "~/miniforge3"]
    places = [path for root in roots for path in sorted(Path(root).expanduser().glob("envs/*/bin"))]
    if "CONDA_PREFIX" in os.environ:
        places.insert(0, Path(os.environ["CONDA_PREFIX"], "bin"))
    return shutil.which("ucx_perftest", path=":".join([*map(str, places), *os.get_exec_path()]))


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

    def row(self, test: str, size: int, *options: str) -> Any:
        return json.loads(output_of([
            "taskset", "-c", f"{self.client_cpu},{self.server_cpu}", self.program("app/ulnet-perf"),
            "--test", test, "--size", str(size), "--time", str(RUN_S), "--json", *options,
        ]))

    def ulnet(self, test: str, size: int, *options: str) -> float:
        return float(self.row(test, size, *options)["ops_per_s"])

    def percentile(self, name: str, *options: str) -> float:
        return 1e9 / float(self.row("lat", 8, *options, "--time", "1")["lat_ns"][name])

    def in_guest(self, scenario: str) -> dict[str, list[float]]:
        """The rates that a scenario of test/guest prints, by name."""
        run = Path(__file__).parents[2] / "test/guest/run"
        text = output_of([str(run), str(self.build), scenario], limit_s=GUEST_LIMIT_S)
        rates: dict[str, list[float]] = {}
        for name, rate in re.findall(r"^# rate (\S+) (\S+)$", text, re.M):
            rates.setdefault(name, []).append(float(rate))
        if not rates:
            raise BenchError(f"the guest measured nothing: {text.strip()}")
        return rates

    def ucx_version(self) -> str:
        first = output_of([str(self.perftest.with_name("ucx_info")), "-v"]).splitlines()[0]
        return first.replace("=", " ").split("ersion")[1].strip(": ").split()[0]

    def ucx_origin(self) -> str:
        return "conda" if (self.perftest.parents[1] / "conda-meta").is_dir() else "the system"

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
