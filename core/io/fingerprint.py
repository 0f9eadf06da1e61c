"""A name for a job that changes whenever its result might, so that a rerun can skip it."""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import fields, is_dataclass, replace

import numpy as np
from shapely import Geometry

from ..version import version
from .opening import INCIDENTAL
from .scene import Scene


def fingerprint(scene: Scene, *settings: object) -> str:
    """Files count by name, size and time, and not by folder, which differs between machines.

    Incidental files count only through what they change in the metadata.
    """
    files = sorted(_stamp(name) for name in scene.files if not name.endswith(INCIDENTAL))
    source, (points, crs) = (
        replace(scene.source, path=_stamp(scene.source.path)[0]),
        scene.dataset.gcps,
    )
    ties = (
        [(one.row, one.col, one.x, one.y) for one in points],
        str(crs),
        scene.dataset.tags(ns="RPC"),
    )
    grid = str(scene.crs), tuple(scene.transform), ties
    everything = version(), files, source, grid, replace(scene.metadata, files=()), settings
    return hashlib.sha256(json.dumps(everything, default=_plain).encode()).hexdigest()[:32]


def _stamp(name: str) -> tuple[str, int, int]:
    with suppress(OSError):
        file = os.stat(name)
        return os.path.basename(name), file.st_size, file.st_mtime_ns
    return name, 0, 0


def _plain(value: object) -> object:
    if is_dataclass(value):
        return [getattr(value, field.name) for field in fields(value)]
    if isinstance(value, np.ndarray) and value.dtype != object:
        return value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, np.ndarray):
        return value.tolist()
    return value.wkb_hex if isinstance(value, Geometry) else repr(value)
