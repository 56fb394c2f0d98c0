# SPDX-License-Identifier: BSD-3-Clause
"""ulnet's commands for SPDK's rpc.py, which loads them with --plugin ulnet_rpc."""

import json
from argparse import ArgumentParser, Namespace
from typing import Any


class Method:
    """A command that passes each argument that was given as the parameter of the same name."""

    def __init__(self, subparsers: Any, name: str, summary: str) -> None:
        self.name = name
        self.params: list[str] = []
        self.parser: ArgumentParser = subparsers.add_parser(name, help=summary, description=summary)
        self.parser.set_defaults(func=self.call)

    def add(self, *names: str, **options: Any) -> None:
        self.params.append(self.parser.add_argument(*names, **options).dest)

    def add_net(self) -> None:
        self.add("-p", "--port", type=int, help="the target's port on tcp and o2ib")
        self.add("--set", dest="tunables", action="append", metavar="TUNABLE=VALUE",
                 help="set a tunable of the net; may be repeated")

    def add_access(self) -> None:
        self.add("--allow", action="append", metavar="NIDRANGE",
                 help="peers that may write; may be repeated")
        self.add("--allow-read-only", action="append", metavar="NIDRANGE",
                 help="peers that may only read; may be repeated")

    def call(self, args: Namespace) -> None:
        given = {name: getattr(args, name) for name in self.params}
        result = args.client.call(self.name, {k: v for k, v in given.items() if v is not None})
        if isinstance(result, str):
            print(result)
        elif isinstance(result, list):
            print(json.dumps(result, indent=2))


def add_bdev_commands(subparsers: Any) -> None:
    method = Method(subparsers, "bdev_ulnet_create", "Attach a ulnet volume as a bdev")
    method.add("name", help="the bdev's name")
    method.add("target", help="the target's NID")
    method.add("volume", help="the volume's name")
    method.add("--nid", help="the local NID to dial from; default: one that reaches the target")
    method.add_net()
    method.add("--block-size", type=int, help="default: the volume's, and at least 512")
    method.add("--queue-depth", type=int, help="I/Os under way on each thread; default: 256")
    method.add("--timeout-sec", type=int, help="how long I/O waits for the target; default: 120")
    method.add("--max-threads", type=int, help="threads that can use this target at once; "
               "default: 32, or two for each reactor")
    method.add("--uuid", help="default: derived from the volume's identity")

    Method(subparsers, "bdev_ulnet_delete", "Detach a ulnet bdev").add("name", help="its name")


def add_target_commands(subparsers: Any) -> None:
    method = Method(subparsers, "ulnet_target_create", "Create the ulnet target")
    method.add("nids", nargs="+", metavar="nid", help="one NID for each interface")
    method.add("--allow", action="append", metavar="NIDRANGE",
               help="peers that may connect; may be repeated; needed except on shm and loopback")
    method.add_net()
    method.add("-m", "--cpumask", help="the reactors that serve; default: all")
    method.add("--state-dir", help="where to keep what a restarted target needs")

    Method(subparsers, "ulnet_target_start", "Begin to serve the ulnet target's volumes")
    Method(subparsers, "ulnet_target_delete", "Stop the ulnet target, and release its bdevs")
    Method(subparsers, "ulnet_target_get_volumes", "List the ulnet target's volumes")

    method = Method(subparsers, "ulnet_target_add_volume", "Serve a bdev as a ulnet volume")
    method.add("name", help="the volume's name")
    method.add("bdev", help="the bdev's name")
    method.add("--read-only", action="store_true", help="refuse writes")
    method.add("--pi", action="store_true", help="guard transfers with T10 tuples")
    method.add("--id", help="the storage's identity; default: the bdev's UUID")
    method.add_access()

    method = Method(subparsers, "ulnet_target_remove_volume", "Stop serving a ulnet volume")
    method.add("name", help="the volume's name")

    method = Method(subparsers, "ulnet_target_set_access", "Replace a ulnet volume's access lists")
    method.add("name", help="the volume's name")
    method.add_access()


def spdk_rpc_plugin_initialize(subparsers: Any) -> None:
    add_bdev_commands(subparsers)
    add_target_commands(subparsers)
