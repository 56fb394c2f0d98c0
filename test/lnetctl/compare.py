#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""Usage: compare.py RECORDED PLAYED

Compares ulnetctl's transcript of a session with real lnetctl's (see play.sh). The exit statuses
must agree, and every key that lnetctl printed must be there with the same value. The tables below
have the exceptions, which doc/lnetctl.md explains.
"""
import dataclasses
import operator
import re
import sys
from typing import Any, Callable, Iterator

import yaml

FAILED = 234  # ulnetctl's status, where lnetctl may have that of another errno
NO_ANSWER = 255

# A path is the command's first word, and then the keys. ulnetctl leaves these out.
ABSENT = re.compile(r"""
    .*/statistics/\w+_(samples|nsec)
  | .*/peer\ ni/((available|min)_(tx|rtr)_credits|refcount)
  | .*/global/(max_interfaces|router_sensitivity|response_tracking)
  | export/net/local\ NI\(s\)/(CPT|tunables/peer_buffer_credits)
""", re.VERBOSE)

# These follow from how each implementation works. Only their types must agree.
OWN_VALUE = re.compile(r"""
    .*/(local\ NI\(s\)|peer\ ni)/(statistics|sent_stats|received_stats)/\w+
  | .*/peer\ ni/(state|max_ni_tx_credits|tx_q_num_of_buf)
  | .*/route/state  # nobody answers for the gateways, which ulnet notices sooner
  | .*/global/lnd_timeout
  | .*/tunables/peer_buffer_credits
""", re.VERBOSE)

# The last key of a path, with lnetctl's value and the one that ulnet has in its place.
OWN_DEFAULT = [
    ("peer_credits", 8, 0),
    ("conns_per_peer", 2, 1),
    ("tos", -1, 0),
    ("health value", 0, 1000),  # of 0@lo
    ("enable", 3, 1),
    ("peer state", 273, 1),  # without the bits for the steps of discovery
    ("type", "multi-hop", "single-hop"),  # of a route with one hop, until its gateway answers
]

# The key by which the entries of a list are paired, where the kernel has no fixed order.
PAIRED_BY = {"route": ("net", "gateway"), "peer": ("primary nid",)}


@dataclasses.dataclass
class Step:
    command: str
    line: int
    mark: str  # from a line "# differs: MARK" before the command
    stdout: str = ""
    stderr: str = ""
    status: int = 0


def read_steps(path: str) -> list[Step]:
    steps: list[Step] = []
    mark = ""
    with open(path, encoding="utf-8") as file:
        for number, line in enumerate(file, 1):
            text = line[2:].rstrip("\n")
            if line.startswith("# differs: "):
                mark = line.split()[2]
            elif line[0] == "$":
                steps.append(Step(text, number, mark))
                mark = ""
            elif line[0] == "|":
                steps[-1].stdout += text + "\n"
            elif line[0] == "!":
                steps[-1].stderr += text + "\n"
            elif line[0] == "=":
                steps[-1].status = int(text)
    return steps


def compare_values(path: str, real: Any, ours: Any) -> Iterator[str]:
    last = path.rpartition("/")[2]
    if type(real) is not type(ours):
        yield f"{path} is {ours!r}, not {real!r}"
    elif isinstance(real, dict):
        for key, value in real.items():
            if key in ours:
                yield from compare_values(f"{path}/{key}", value, ours[key])
            elif not ABSENT.fullmatch(f"{path}/{key}"):
                yield f"{path}/{key} is missing"
    elif isinstance(real, list):
        if last in PAIRED_BY:
            real, ours = (sorted(entries, key=operator.itemgetter(*PAIRED_BY[last]))
                          for entries in (real, ours))
        if len(real) != len(ours):
            yield f"{path} has {len(ours)} entries, not {len(real)}"
        for real_entry, our_entry in zip(real, ours):
            yield from compare_values(path, real_entry, our_entry)
    elif real != ours and not OWN_VALUE.fullmatch(path) and (last, real, ours) not in OWN_DEFAULT:
        yield f"{path} is {ours!r}, not {real!r}"


def parse(step: Step) -> Any:
    """The kernel makes a peer of each gateway, and exports it; ulnet exports only the route."""
    tree = yaml.safe_load(step.stdout)
    if isinstance(tree, dict) and "route" in tree and "peer" in tree:
        gateways = [route["gateway"] for route in tree["route"]]
        tree["peer"] = [peer for peer in tree["peer"] if peer["primary nid"] not in gateways]
        if not tree["peer"]:
            del tree["peer"]
    return tree


def compare_plainly(real: Step, ours: Step) -> Iterator[str]:
    if ours.status != (real.status if real.status in (0, NO_ANSWER) else FAILED):
        yield f"the status is {ours.status}, not {real.status}: {ours.stderr.strip()}"
    elif ours.status != 0 and not ours.stderr:
        yield "the failure has no message"
    # After a wrong call lnetctl prints its help.
    elif real.status == 0 or "manage:" in real.stdout:
        yield from compare_values(real.command.rpartition("lnetctl ")[2].split()[0], parse(real),
                                  parse(ours))


# What a mark in a session says of lnetctl's step and of ulnetctl's.
MARKS: dict[str, Callable[[Step, Step], bool]] = {
    "refused": lambda real, ours: real.status == 0 and ours.status != 0 and ours.stderr != "",
    "taken": lambda real, ours: real.status != 0 and ours.status == 0,
    "output": lambda real, ours: real.status == ours.status and parse(real) != parse(ours),
}


def compare_steps(real: Step, ours: Step) -> Iterator[str]:
    if not real.mark:
        yield from compare_plainly(real, ours)
    elif not MARKS[real.mark](real, ours):
        yield f"'{real.mark}' does not fit: the statuses are {real.status} and {ours.status}"


def main(recorded: str, played: str) -> int:
    real_steps, our_steps = read_steps(recorded), read_steps(played)
    commands = [step.command for step in real_steps]
    if not commands or commands != [step.command for step in our_steps]:
        print("the transcripts are not of the same session")
        return 1
    faults = [f"{recorded}:{real.line}: {real.command}: {fault}"
              for real, ours in zip(real_steps, our_steps) for fault in compare_steps(real, ours)]
    marked = sum(step.mark != "" for step in real_steps)
    print("\n".join(dict.fromkeys(faults)) or f"# {len(commands)} commands, {marked} marked")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) == 3 else __doc__)
