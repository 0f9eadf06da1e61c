"""Features and values, named in a message."""

from collections.abc import Collection, Iterable

from ..progress import Progress

MAX_LISTED = 12


def warn_features(progress: Progress, problem: str, names: Collection[object]) -> None:
    if len(names):
        progress.warn(f"{problem}: feature {list_some(names)}.")


def list_some(items: Iterable[object]) -> str:
    """List the first few items for a message."""
    names = [str(item) for item in items]
    more = f" and {len(names) - MAX_LISTED} more" if len(names) > MAX_LISTED else ""
    return (", ".join(names[:MAX_LISTED]) or "none") + more
