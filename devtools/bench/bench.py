#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""Measure ulnet in short interleaved rounds, and print the tables of doc/perf.md."""

import argparse
import os
import signal
import sys
from pathlib import Path

from bdevs import between_spdks, reactor_holds
from crowd import crowd, incast
from features import features, keys, roce, start_up, waits
from messages import beside_ucx, cliffs, plot
from rails import rails
from router import router
from tools import BenchError, Missing, Tools
from troubles import partition, troubles
from volumes import beside_spdk

GROUPS = {"ucx": beside_ucx, "cliffs": cliffs, "spdk": beside_spdk, "plot": plot,
          "features": features, "keys": keys, "waits": waits, "start-up": start_up,
          "crowd": crowd, "incast": incast, "troubles": troubles, "partition": partition,
          "rails": rails, "roce": roce, "bdev": between_spdks, "holds": reactor_holds,
          "router": router}
DEFAULT_GROUPS = ["ucx", "cliffs", "spdk"]
# The groups to which an option applies, if not to all.
APPLIES = {"case": {"ucx", "cliffs", "spdk", "features", "crowd", "troubles", "rails", "bdev",
                    "holds", "router"},
           "base": {"ucx", "spdk"}}


def folder(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"there is no folder {text}")
    return Path(text).resolve()


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, epilog="doc/perf.md describes each "
                                     "group. The tables also go to BUILD/perf.md.")
    parser.add_argument("build", type=folder, help="a release build, with its bench-tools")
    parser.add_argument("--group", action="append", choices=GROUPS,
                        help=f"may be repeated; default: {', '.join(DEFAULT_GROUPS)}")
    parser.add_argument("--case", action="append", default=[],
                        help="in place of one group's own cases; may be repeated")
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--seconds", type=float, help="of each run")
    parser.add_argument("--base", type=folder, help="another build of ulnet to compare with")
    parser.add_argument("--ucx", type=folder, metavar="PREFIX",
                        help="an installed UCX; default: the one that pkg-config finds")
    parser.add_argument("--spdk", type=folder, metavar="PREFIX", help="an installed SPDK")
    options = parser.parse_args()
    if options.rounds < 2:
        parser.error("--rounds must be 2 or more")
    if options.seconds is not None and not 0 < options.seconds <= 60:
        parser.error("--seconds must be above 0, and at most 60")
    if options.case and len(options.group or []) != 1:
        parser.error("--case needs exactly one --group")
    options.group = options.group or DEFAULT_GROUPS
    for name, groups in APPLIES.items():
        if getattr(options, name) and groups.isdisjoint(options.group):
            parser.error(f"--{name} applies only to the groups {', '.join(sorted(groups))}")
    return options


def unwind(*_: object) -> None:
    """Release whatever was stopped, frozen or mounted, undisturbed by a second signal."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sys.exit("bench: stopped by a signal")


def main() -> None:
    options = read_options()
    signal.signal(signal.SIGTERM, unwind)
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        raise BenchError("it needs two CPUs")
    tools = Tools(options.build, cpus[0], cpus[1], options.rounds, options.seconds, options.case,
                  options.base, options.ucx, options.spdk)
    with (options.build / "perf.md").open("w") as page:
        def say(line: str) -> None:
            for file in sys.stdout, page:
                print(line, file=file, flush=True)

        for group in options.group:
            say(f"## {group}\n")
            try:
                for line in GROUPS[group](tools):
                    say(line)
            except Missing as reason:
                say(f"Not run: {reason}.")
            say("")


if __name__ == "__main__":
    try:
        main()
    except BenchError as failure:
        sys.exit(f"bench: {failure}")
