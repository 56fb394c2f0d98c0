#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""churn.py SOCKET CONFIG STEPS

Add, remove, grow and reload a target's volumes at random, some of it wrongly, and compare the
target with a model after each step. What CONFIG has at the start stays in it.
"""
import json
import os
import random
import socket
import sys
from collections import Counter
from pathlib import Path
from typing import Any

NAMES = [f"churn{number}" for number in range(6)]
UNIT = 65536


class Churn:
    def __init__(self, path: str, config: Path) -> None:
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(60)
        connection.connect(path)
        self.stream = connection.makefile("rw")
        self.config, self.fixed = config, config.read_text()
        self.random = random.Random(int(os.environ.get("CHURN_SEED", "1")))
        self.served: set[str] = set()
        self.from_file: set[str] = set()
        self.sizes = dict.fromkeys(NAMES, UNIT)
        self.done: Counter[str] = Counter()
        for name in NAMES:
            self.image(name).write_bytes(bytes(UNIT))

    def image(self, name: str) -> Path:
        return self.config.with_name(name + ".img")

    def call(self, method: str, succeeds: bool, **params: Any) -> Any:
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        print(json.dumps(request), file=self.stream, flush=True)
        response = json.loads(self.stream.readline())
        if ("result" in response) != succeeds:
            sys.exit(f"{request} got {response}")
        self.done[method if succeeds else "refused"] += 1
        return response.get("result")

    def choose(self, served: bool) -> str:
        """Usually a name that is served, or that is not, as asked."""
        fitting = [name for name in NAMES if (name in self.served) == served]
        return self.random.choice(fitting if fitting and self.random.random() < 0.9 else NAMES)

    def add(self) -> None:
        name = self.choose(served=False)
        self.call("volume_add", name not in self.served, name=name, path=str(self.image(name)))
        self.served.add(name)

    def remove(self) -> None:
        name = self.choose(served=True)
        self.call("volume_remove", name in self.served, name=name)
        self.served.discard(name)
        self.from_file.discard(name)

    def grow(self) -> None:
        name = self.choose(served=True)
        self.call("volume_grow", name in self.served, name=name, size=self.sizes[name] + UNIT)
        self.sizes[name] += UNIT if name in self.served else 0

    def reload(self) -> None:
        names = self.random.sample(NAMES, self.random.randrange(4))
        fault = self.random.choice([""] * 8 + ["- {name: x, path: missing}\n", "- {name: x\n"])
        entries = "".join(f"- {{name: {name}, path: {name}.img}}\n" for name in names)
        self.config.write_text(self.fixed + entries + fault)
        self.call("reload", not fault)
        if not fault:
            self.served = self.served - self.from_file | set(names)
            self.from_file = set(names)

    def step(self) -> None:
        self.random.choice([self.add, self.remove, self.grow, self.reload])()
        listed = self.call("volume_list", True)
        found = {volume["name"]: volume["size"] for volume in listed if volume["name"] in NAMES}
        wanted = {name: self.sizes[name] for name in self.served}
        if found != wanted:
            sys.exit(f"the target has {found}, and should have {wanted}")


def main() -> None:
    churn = Churn(sys.argv[1], Path(sys.argv[2]))
    for _ in range(int(sys.argv[3])):
        churn.step()
    print("#", dict(churn.done))


if __name__ == "__main__":
    main()
