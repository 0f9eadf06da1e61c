"""What a job tells its user: news, assumptions and warnings.

Any code may speak here. The words go to the `Progress` of the job that is running in this thread,
so only functions that run long need to be handed one.
"""

from collections.abc import Collection, Iterable

from .progress import current

MAX_LISTED = 12


def info(text: str) -> None:
    """Put `text` in the log."""
    current().info(text)


def warn(text: str) -> None:
    """Put `text` in the log and the report, as a reason to doubt the result."""
    current().warn(text)


def assume(text: str) -> None:
    """Say in `text` how the input was taken, where it could have been taken otherwise."""
    current().assume(text)


def warn_features(problem: str, names: Collection[object]) -> None:
    """Warn that the features with these `names` have a `problem`, if there are any."""
    if len(names):
        warn(f"{problem}: feature {list_some(names)}.")


def list_some(items: Iterable[object]) -> str:
    """List the first few `items` for a message."""
    names = [str(item) for item in items]
    more = f" and {len(names) - MAX_LISTED} more" if len(names) > MAX_LISTED else ""
    return (", ".join(names[:MAX_LISTED]) or "none") + more
