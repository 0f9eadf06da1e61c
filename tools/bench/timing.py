"""Measuring a call's time and memory."""

from __future__ import annotations

import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import TypeVar

from ...core.progress import Progress

Result = TypeVar("Result")

QUIET = Progress(warn=lambda _: None)


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def apart(call: Callable[[], Result]) -> Result:
    """Make a call in a new process, which has finished its imports by then."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(call).result()


def cost(call: Callable[[], object]) -> tuple[float, float]:
    """Return a call's seconds, and the megabytes by which its peak exceeds the idle process."""
    idle = megabytes("VmRSS")
    return seconds(call), megabytes("VmHWM") - idle


def megabytes(key: str, process: int | str = "self") -> float:
    found = re.search(rf"{key}:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else 0.0
