"""Research data for some tests and benchmarks. Its licences keep it out of the project."""

from pathlib import Path

SHARED = Path(__file__).resolve().parents[2] / "shared"


class MissingData(Exception):
    """The caller skips, or fails if the variable CI is set."""


def shared_file(name: str) -> Path:
    path = SHARED / name
    if not path.exists():
        raise MissingData(f"needs ../shared/{name}, which is not part of the repository")
    return path
