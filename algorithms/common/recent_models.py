"""The newest model of each kind since QGIS started, which the next dialog then offers."""

from __future__ import annotations

from pathlib import Path

MODEL_FILES = "Bagsight model (*.json)"
TARGETS, CLASSES, PERCENT_COVER, EMIL = "targets", "classes", "percent cover", "eMIL"
_newest: dict[str, str] = {}


def remember_model(kind: str, path: str) -> None:
    _newest[kind] = str(Path(path).absolute())


def recent_model(kind: str) -> str | None:
    """Return the file of the newest model of a kind, if it is still there."""
    path = _newest.get(kind)
    return path if path and Path(path).is_file() else None
