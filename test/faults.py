"""What can befall a run as it writes."""

import signal
from contextlib import contextmanager

import pytest

KILL = getattr(signal, "SIGKILL", signal.SIGTERM)  # which on Windows ends a process outright


@contextmanager
def disk_full_at(size):
    """No file of this process can grow past `size` bytes."""
    resource = pytest.importorskip("resource", reason="only POSIX can limit a file's size")
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}
