"""Measuring a call's time and memory."""

from __future__ import annotations

import re
import subprocess
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import TypeVar

import rasterio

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


def in_qgis(algorithm: str, inputs: Mapping[str, object]) -> tuple[float, float]:
    """Run an algorithm through qgis_process, and return its seconds and its peak megabytes."""
    command = ["qgis_process", "run", f"bagsight:{algorithm}", "--"]
    command += [f"{name}={value}" for name, value in inputs.items()]
    start, peak = time.perf_counter(), 0.0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, megabytes("VmHWM", process.pid))
            time.sleep(0.02)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start, peak


def read_in_threads(path: Path) -> None:
    """Decompress a whole GeoTIFF on all cores, which is the least that any job on it must do."""
    with rasterio.open(path, num_threads="all_cpus") as file:
        file.read()
