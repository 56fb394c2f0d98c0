# SPDX-License-Identifier: BSD-3-Clause
"""What a healthy client of a target notices of another party's trouble. It needs root."""

import ctypes
import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from rounds import table_head, table_row
from tools import KIB, MIB, BenchError, Missing, Process, Tools, free_nid, output_of
from volumes import Load, Outcome, filled_file, scratch_folder, start_target

CLONE_NEWNS, CLONE_NEWNET = 0x00020000, 0x40000000
PROGRAMS = "ip", "nft", "losetup", "mkfs.ext4", "fsfreeze", "nbdfuse", "nbdkit"
VOLUME_BYTES = 64 * MIB
MOST_ROUNDS = 5
RUN_S = 0.2
ONSET_S = 0.6  # from the start of a trouble until the healthy client's rate is taken
FOR_EVER_S = 3600
PARTITION_S = 28
SILENT_PEERS = 9000
SILENT_RANGE = "127.32.0.0/16"  # as in volume_load.c
FREEZE = 'fsfreeze -f "$0" && { echo; read _; fsfreeze -u "$0"; }'
READS, WRITES = Load("read", 4 * KIB, 8), Load("write", 4 * KIB, 8)

Lasting = Callable[[], AbstractContextManager[None]]  # a trouble, while its context lasts


def isolate(programs: Iterable[str] = PROGRAMS) -> None:
    """Move into new namespaces, so that no mount or packet filter touches the host."""
    absent = [program for program in programs if shutil.which(program) is None]
    if absent:
        raise Missing(f"this host lacks {', '.join(absent)}")
    if ctypes.CDLL(None).unshare(CLONE_NEWNS | CLONE_NEWNET) != 0:
        raise Missing("it needs root, for namespaces and mounts")
    output_of(["mount", "--make-rprivate", "/"])
    output_of(["ip", "link", "set", "lo", "up"])


@contextmanager
def dropping(match: str) -> Iterator[None]:
    output_of(["nft", "add table ip bench; add chain ip bench input { type filter hook input "
               f"priority 0; }}; add rule ip bench input {match} drop"])
    try:
        yield
    finally:
        output_of(["nft", "delete table ip bench"])


class Scene:
    """One target, with storage and clients that last until the stack is closed."""

    def __init__(self, stack: ExitStack, tools: Tools, net: str) -> None:
        self.stack, self.tools, self.nid = stack, tools, free_nid(net)
        self.folder = scratch_folder(stack)

    def file(self, name: str) -> Path:
        return filled_file(self.folder / name, VOLUME_BYTES)

    def file_on_ext4(self, name: str) -> Path:
        image, mount = self.folder / f"{name}.ext4", self.folder / name
        mount.mkdir()
        output_of(["mkfs.ext4", "-q", str(image), f"{3 * VOLUME_BYTES // KIB}k"])
        output_of(["mount", "-o", "loop", str(image), str(mount)])
        self.stack.callback(subprocess.call, ["umount", "--lazy", str(mount)])
        file = self.file(f"{name}/file")
        output_of(["sync", str(file)])
        return file

    def file_on_fuse(self) -> tuple[Path, Process]:
        mount, ready = self.folder / "fuse", self.folder / "fuse.pid"
        mount.mkdir()
        daemon = Process(self.stack, ["nbdfuse", "-P", str(ready), str(mount), "--command",
                                      "nbdkit", "-s", "--exit-with-parent", "memory",
                                      str(VOLUME_BYTES)])
        while not ready.exists():
            if daemon.child.poll() is not None:
                raise BenchError("nbdfuse could not mount")
            time.sleep(0.01)
        self.stack.callback(subprocess.call, ["umount", "--lazy", str(mount)])
        return mount / "nbd", daemon

    def loop_device(self, file: Path) -> Path:
        device = output_of(["losetup", "--find", "--show", "--direct-io=on", str(file)]).strip()
        self.stack.callback(output_of, ["losetup", "--detach", device])
        return Path(device)

    def serve(self, **volumes: object) -> None:
        start_target(self.stack, self.tools, self.tools.build, self.nid,
                     *(f"--volume={name}={path}" for name, path in volumes.items()))

    def client(self, volume: str, *options: str, stack: ExitStack | None = None) -> "Client":
        return Client(stack or self.stack, [
            "taskset", "-c", str(self.tools.client_cpu),
            self.tools.program("devtools/bench/volume-load"), self.nid, volume, "sleep", *options])


class Client(Process):
    def __init__(self, stack: ExitStack, command: list[str]) -> None:
        super().__init__(stack, command)
        self.open_s = float(self.await_line("ready").split()[1])

    def run(self, load: Load, seconds: float) -> Outcome:
        return Outcome.read(self.ask(load.line(seconds)))

    @contextmanager
    def running(self, load: Load, seconds: float) -> Iterator[list[Outcome]]:
        """The outcome is in the list afterwards."""
        outcome: list[Outcome] = []
        self.tell(load.line(seconds))
        yield outcome
        outcome.append(Outcome.read(self.await_line()))

    @contextmanager
    def stalled(self, load: Load, cause: Lasting) -> Iterator[None]:
        """Run into a trouble, and make sure afterwards that I/O was under way when it struck."""
        with self.running(load, ONSET_S / 2) as outcome:
            time.sleep(ONSET_S / 10)
            with cause():
                began = time.monotonic()
                yield
                lasted = time.monotonic() - began
        if outcome[0].slowest_s < lasted / 2:
            raise BenchError(f"the trouble stalled no I/O of {self.command}")


@dataclass(frozen=True)
class Trouble:
    load: Load  # the healthy client's, on the volume "healthy"
    lasting: Lasting


def stopped_clients(scene: Scene, count: int, load: Load) -> Lasting:
    """Each comes when the former has stopped, and so finds all that the target has left."""
    @contextmanager
    def lasting() -> Iterator[None]:
        with ExitStack() as stack:
            for _ in range(count):
                client = scene.client("healthy", stack=stack)
                client.run(load, RUN_S / 2)
                client.tell(load.line(-1))
                os.waitid(os.P_PID, client.child.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            yield

    return lasting


def stopped_readers(scene: Scene) -> Trouble:
    scene.serve(healthy=scene.file("a"))
    return Trouble(READS, stopped_clients(scene, 5, Load("read", MIB, 128)))


def stopped_pi_writer(scene: Scene) -> Trouble:
    scene.serve(healthy=f"{scene.file('a')},pi")
    return Trouble(Load("write", 512 * KIB, 2),
                   stopped_clients(scene, 1, Load("write", 512 * KIB, 128)))


def hung_volume(scene: Scene, path: Path, kind: str, hang: Lasting) -> Trouble:
    """Its client resends after 50 ms, so that a second shows what minutes would by default."""
    @contextmanager
    def lasting() -> Iterator[None]:
        with victim.stalled(Load(kind, 4 * KIB, 128), hang):
            yield

    scene.serve(healthy=scene.file_on_ext4("other"), hung=path)
    victim = scene.client("hung", "resend=50")
    return Trouble(Load("fua", 4 * KIB, 8), lasting)


def frozen_file_system(scene: Scene) -> Trouble:
    @contextmanager
    def frozen() -> Iterator[None]:
        # The shell thaws when its input ends, even if this process is killed.
        with subprocess.Popen(["sh", "-c", FREEZE, file.parent], stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE, start_new_session=True) as shell:
            if shell.stdout is None or not shell.stdout.readline():
                raise BenchError(f"cannot freeze {file.parent}")
            yield

    file = scene.file_on_ext4("frozen")
    return hung_volume(scene, file, "write", frozen)


def hung_device(scene: Scene) -> Trouble:
    file, daemon = scene.file_on_fuse()
    return hung_volume(scene, scene.loop_device(file), "read", daemon.frozen)


def hung_fuse_file(scene: Scene) -> Trouble:
    file, daemon = scene.file_on_fuse()
    return hung_volume(scene, file, "write", daemon.frozen)


def opener(scene: Scene) -> Trouble:
    @contextmanager
    def lasting() -> Iterator[None]:
        with ExitStack() as stack:
            scene.client("healthy", stack=stack).tell(Load("open", 1, 1).line(FOR_EVER_S))
            yield

    scene.serve(healthy=scene.file("a"))
    return Trouble(WRITES, lasting)


def row(name: str, ratios: list[float], slowest: list[float], outcomes: list[Outcome]) -> str:
    worst = max(*slowest, *(outcome.slowest_s for outcome in outcomes))
    return table_row(name, f"**{worst:.3f} s**", f"**{statistics.median(ratios):.2f}**",
                     f"{sum(outcome.failed for outcome in outcomes):.0f}")


def endure(scene: Scene, name: str, trouble: Trouble, rounds: int) -> str:
    """The slowest I/O includes those at the trouble's onset, and a newcomer's open."""
    seconds, healthy = scene.tools.seconds or RUN_S, scene.client("healthy")
    ratios, opens, outcomes = [], [], []
    for _ in range(rounds):
        healthy.run(trouble.load, ONSET_S)  # until the target has caught up with the last round
        calm = healthy.run(trouble.load, seconds)
        with ExitStack() as stack:
            with healthy.running(trouble.load, ONSET_S) as onset:
                stack.enter_context(trouble.lasting())
            outcomes += [*onset, healthy.run(trouble.load, seconds)]
            opens.append(scene.client("healthy", stack=stack).open_s)
        ratios.append(outcomes[-1].rate / calm.rate)
    return row(name, ratios, opens, outcomes)


def silent_peers(scene: Scene, name: str, rounds: int) -> str:
    """Here the trouble is the client's own: it is dialling peers that never answer."""
    ratios, opens, outcomes = [], [], []
    seconds = scene.tools.seconds or RUN_S
    scene.serve(healthy=scene.file("a"))
    calm = scene.client("healthy")
    with dropping(f"ip daddr {SILENT_RANGE}"):
        for _ in range(rounds):
            rate = calm.run(READS, seconds).rate
            with ExitStack() as stack:
                client = scene.client("healthy", f"silent={SILENT_PEERS}", stack=stack)
                opens.append(client.open_s)
                outcomes += [client.run(READS, ONSET_S), client.run(READS, seconds)]
            ratios.append(outcomes[-1].rate / rate)
    return row(name, ratios, opens, outcomes)


def partition(tools: Tools) -> Iterator[str]:
    isolate()
    with ExitStack() as stack:
        scene = Scene(stack, tools, "tcp")
        scene.serve(healthy=scene.file("a"))
        with scene.client("healthy").running(WRITES, 1) as outcome:
            time.sleep(0.1)
            with dropping("ip protocol tcp"):
                time.sleep(tools.seconds or PARTITION_S)
            healed = time.monotonic()
    yield (f"After a partition of {tools.seconds or PARTITION_S:g} s on `tcp`, the last stalled "
           f"write ended **{outcome[0].slowest_ended - healed:.2f} s** after it healed; "
           f"{outcome[0].failed:.0f} failed.")


TROUBLES = {
    "readers": ("Five readers stopped with 128 reads each", stopped_readers),
    "pi": ("A writer stopped on a `pi` volume", stopped_pi_writer),
    "frozen": ("Another volume's file system frozen", frozen_file_system),
    "device": ("Another volume's block device hangs", hung_device),
    "fuse": ("Another volume's FUSE file hangs", hung_fuse_file),
    "opener": ("A client opens the volume every 1 ms", opener),
}


def troubles(tools: Tools) -> Iterator[str]:
    every = [f"{net}:{key}" for key in TROUBLES for net in ("shm", "tcp")] + ["tcp:silent"]
    if not set(tools.cases) <= set(every):
        raise BenchError(f"--case: give one of {', '.join(every)}")
    isolate()
    rounds = min(tools.rounds, MOST_ROUNDS)
    yield from table_head("Trouble", "A healthy client's slowest I/O", "Its share of its rate",
                          "Failed")
    for net, key in (case.split(":") for case in tools.cases or every):
        with ExitStack() as stack:
            scene = Scene(stack, tools, net)
            if key == "silent":
                yield silent_peers(scene, f"It dials {SILENT_PEERS:,} silent peers, `tcp`", rounds)
            else:
                name, prepare = TROUBLES[key]
                yield endure(scene, f"{name}, `{net}`", prepare(scene), rounds)
