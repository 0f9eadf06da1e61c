"""Bytes into text, whatever program saved them."""

import json
import unicodedata
from pathlib import Path

from ..errors import BagsightError


def read_bytes(path: Path, limit: int, remedy: str) -> bytes:
    """Read a file, unless it is over `limit` bytes."""
    try:
        if path.stat().st_size > limit:
            raise BagsightError(f"'{path}' is over the limit of {limit >> 20} MiB. {remedy}")
        with path.open("rb") as file:
            return file.read(path.stat().st_size)  # a device has no size, and no end
    except OSError as error:
        raise BagsightError(
            f"Cannot read '{path}': {error.strerror}. Check the name, and your rights to the file."
        ) from error


def peek(path: Path, size: int = 4096) -> bytes:
    """Return the start of a file, or nothing if there is no such file."""
    try:
        if not path.is_file():
            return b""
        with path.open("rb") as file:
            return file.read(size)
    except (OSError, ValueError):
        return b""


def decode(content: bytes) -> str:
    """Read Unicode in any of its encodings, and else Latin-1 as Windows writes it."""
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        text = content.decode("cp1252", "replace")
    return unicodedata.normalize("NFKC", text).replace("\u2212", "-").replace("\0", "")
