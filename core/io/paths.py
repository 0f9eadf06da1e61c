"""Paths as Windows needs them, where they are long or lie on a network share."""

import os
import sys
from pathlib import Path
from urllib.parse import quote

LONG = 160  # Windows stops at 260 characters, and drafts and side files add to an output's name


def unlimited(path: "str | os.PathLike[str]") -> Path:
    """Return a form of `path` that works at any length."""
    whole = os.path.abspath(path) if sys.platform == "win32" else ""
    if len(whole) < LONG:
        return Path(path)
    if whole.startswith("\\\\?\\"):
        return Path(whole)
    return Path("\\\\?\\UNC" + whole[1:] if whole.startswith("\\\\") else "\\\\?\\" + whole)


def resolved(path: "str | os.PathLike[str]") -> str:
    """Return a path with its links followed. Some of Windows' drives cannot do that."""
    try:
        return os.path.realpath(path)
    except OSError:
        return os.path.abspath(path)


def readable(path: "str | os.PathLike[str]") -> str:
    """Return a path as its user would write it."""
    return os.fspath(path).replace("\\\\?\\UNC", "\\").removeprefix("\\\\?\\")


def sqlite_address(path: Path) -> str:
    """Return SQLite's address of a file. It allows no host, so a share's name is in the path."""
    return f"file:{quote(os.fsencode(unlimited(os.path.abspath(path))), safe='')}"
