"""Several hosts on one Linux machine, each with its own network and its own temporary folder.

They are network namespaces on a bridge that lies in a namespace too, so no packet can leave them.
"""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TEMPORARY = Path("/tmp")
SHARED = TEMPORARY / "shared"  # on every host, and only the first may write to it
# `ip netns exec` gives its command mounts of its own, which nothing else sees.
MOUNTS = """
mount --bind -o ro "$1" "$2/code/bagsight"
mount --bind -o "$4" "$3" "$2/shared"
mount --rbind "$2" /tmp
mount -t tmpfs none /dev/shm
shift 4
cd /tmp
exec "$@"
"""


class NoNetwork(Exception):
    """This machine cannot make namespaces."""


@dataclass(frozen=True)
class Host:
    """A namespace with its address. Its /tmp is the `folder`, with `shared` inside it."""

    namespace: str
    address: str
    folder: Path
    shared: Path
    may_write: bool

    @contextmanager
    def python(
        self, *arguments: str, output: int | None = None
    ) -> Iterator[subprocess.Popen[bytes]]:
        """Run Python on this host until the block ends."""
        mounts = ROOT, self.folder, self.shared, "rw" if self.may_write else "ro"
        command = ["ip", "netns", "exec", self.namespace, "sh", "-ec", MOUNTS, "sh", *mounts]
        own = {"PYTHONPATH": str(TEMPORARY / "code"), "TMPDIR": str(TEMPORARY)}
        with subprocess.Popen(
            [*map(str, command), sys.executable, *arguments],
            env=os.environ | own,
            stdout=output,
            stderr=output,
        ) as process:
            try:
                yield process
            finally:
                process.kill()


@contextmanager
def network(addresses: Sequence[str]) -> Iterator[list[Host]]:
    """Yield a host for each address of one /24 network, and remove them all afterwards."""
    if sys.platform != "linux" or os.geteuid() or not shutil.which("ip"):
        raise NoNetwork("needs Linux, root and iproute2's ip")
    if TEMPORARY in Path(sys.executable).parents:
        raise NoNetwork("needs a Python that lies outside /tmp, which the hosts do not share")
    with ExitStack() as stack:
        handler = signal.signal(signal.SIGTERM, signal.default_int_handler)  # so as to clean up
        stack.callback(signal.signal, signal.SIGTERM, handler)
        stage = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (stage / "shared").mkdir()
        switch = _namespace("switch", stack)
        _ip(f"-n {switch} link add bridge0 up type bridge")
        hosts = []
        for number, address in enumerate(addresses):
            own, folder = _namespace(f"host{number}", stack), stage / f"host{number}"
            _ip(f"-n {switch} link add port{number} type veth peer name eth0 netns {own}")
            _ip(f"-n {switch} link set port{number} master bridge0 up")
            _ip(f"-n {own} address add {address}/24 dev eth0")
            _ip(f"-n {own} link set eth0 up")
            _ip(f"-n {own} link set lo up")
            (folder / "code/bagsight").mkdir(parents=True)
            (folder / SHARED.name).mkdir()
            hosts.append(Host(own, address, folder, stage / "shared", may_write=number == 0))
        with hosts[0].python("-c", "pass") as trial:
            if trial.wait():
                raise NoNetwork("needs to mount folders, which fails here")
        yield hosts


def _namespace(role: str, stack: ExitStack) -> str:
    name = f"bagsight-{os.getpid()}-{role}"
    _ip(f"netns add {name}")
    stack.callback(_ip, f"netns delete {name}")
    return name


def _ip(arguments: str) -> None:
    done = subprocess.run(["ip", *arguments.split()], capture_output=True, text=True, check=False)
    if done.returncode:
        raise NoNetwork(f"'ip {arguments}' fails here: {done.stderr.strip()}")
