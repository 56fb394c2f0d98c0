# SPDX-License-Identifier: BSD-3-Clause
"""What each feature costs beside the plain way, and ulnet beside bare WRITEs on Soft-RoCE."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from rounds import Case, measure, run_of, table
from tools import KIB, MIB, BenchError, Tools, output_of

GUEST_LIMIT_S = 900


def features(tools: Tools) -> Iterator[str]:
    def keys(mode: str) -> float:
        return tools.rate("put", 64 * KIB, "--set", f"registration={mode}")

    def small_rate(*options: str) -> float:
        return float(output_of([tools.program("devtools/bench/slow-registration"),
                                str(tools.client_cpu), str(tools.server_cpu), *options]))

    cases = [
        Case("`shm`, 64 KiB, `fastreg` beside `global`", run_of("With", partial(keys, "fastreg")),
             (run_of("Without", partial(keys, "global")),), 64 * KIB),
        Case("`shm`, 8 B, while bulk awaits 10 ms registrations",
             run_of("With", partial(small_rate, "bulk")), (run_of("Without", small_rate),)),
    ]
    yield from table(cases, measure(cases, tools.rounds))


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
