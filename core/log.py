"""What a job tells its user: news, assumptions and warnings.

Any code may speak here. The words go to the `Progress` of the job that is running in this thread,
so only functions that run long need to be handed one.
"""

from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager
from dataclasses import replace

from .progress import current

MAX_LISTED = 12


def info(text: str) -> None:
    """Put `text` in the log."""
    current().info(current().subject + text)


def warn(text: str) -> None:
    """Put `text` in the log and the report, as a reason to doubt the result."""
    current().warn(current().subject + text)


def assume(text: str) -> None:
    """Say in `text` how the input was taken, where it could have been taken otherwise."""
    current().assume(current().subject + text)


def about(subject: str) -> AbstractContextManager[object]:
    """Begin all that is said within the block with its `subject`, if there is one."""
    progress = current()
    return replace(progress, subject=f"{subject}: " if subject else progress.subject).running()


def warn_features(problem: str, names: Collection[object]) -> None:
    """Warn that the features with these `names` have a `problem`, if there are any."""
    if len(names):
        warn(f"{problem}: feature {list_some(names)}.")


def shortened(name: str, most: int = 60) -> str:
    """Cut a `name` to at `most` so many characters, and mark the cut."""
    return name if len(name) <= most else f"{name[: most - 1].rstrip()}…"


def list_some(items: Iterable[object]) -> str:
    """List the first few `items` for a message."""
    names = [str(item) for item in items]
    more = f" and {len(names) - MAX_LISTED} more" if len(names) > MAX_LISTED else ""
    return (", ".join(names[:MAX_LISTED]) or "none") + more
