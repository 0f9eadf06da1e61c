"""What a job tells its user: news, assumptions and warnings.

Any code may speak here. The words go to the job that is running in this thread, with no secrets.
"""

import math
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from .credentials import without_secrets
from .progress import Journal, current

MAX_LISTED = 12


def info(text: str) -> None:
    """Put a line in the log."""
    run, line = current(), _line(text)
    run.journal.lines.append(line)
    run.hooks.info(line)


def warn(text: str) -> None:
    """Give a reason to doubt the result, once, in the log and the report."""
    run, line = current(), _line(text)
    if line not in run.journal.warnings:
        run.journal.warnings.append(line)
        run.journal.lines.append(line)
        run.hooks.warn(line)


def doubt(text: str) -> None:
    """Give a reason to doubt the labels. It is a warning, unless the job will weigh it."""
    if (doubts := current().doubts) is None:
        warn(text)
    else:
        doubts.append(_line(text))


@contextmanager
def keeping_doubts() -> Iterator[list[str]]:
    """Collect the doubts within the block, for a job that will see whether they matter."""
    run = current()
    outer, run.doubts = run.doubts, []
    try:
        yield run.doubts
    finally:
        run.doubts = outer


def assume(text: str) -> None:
    """Say once how the input was taken, where it could have been taken otherwise."""
    assumptions, line = current().journal.assumptions, _line(text)
    if line not in assumptions:
        assumptions.append(line)
        info(text)


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Begin all that is said within the block with its subject, if there is one."""
    run = current()
    outer = run.subject
    run.subject = subject or outer
    try:
        yield
    finally:
        run.subject = outer


@contextmanager
def held_back() -> Iterator[Journal]:
    """Keep all that is said within the block in a journal of its own, and show none of it."""
    run = current()
    hooks = replace(run.hooks, info=lambda text: None, warn=lambda text: None)
    with replace(run, hooks=hooks, journal=Journal(), doubts=None).entered() as quiet:
        yield quiet.journal
    run.shown = quiet.shown


def _line(text: str) -> str:
    subject = current().subject
    return without_secrets(f"{subject}: {text}" if subject else text)


def warn_features(
    problem: str, names: Collection[object], say: Callable[[str], None] = warn
) -> None:
    """Warn of a problem with the named features, if there are any, or `say` it in another way."""
    if len(names):
        text = f"{problem}: feature {list_some(names)}."
        current().journal.features[_line(text)] = _line(problem), [*names]
        say(text)


def figure(value: float, digits: int = 4) -> str:
    """Write an amount to some digits, but with all those before the point and no exponent."""
    if not math.isfinite(value):
        return "–"
    places = digits - 1 - math.floor(math.log10(abs(value))) if value else 0
    text = f"{value:,.{max(places, 0)}f}"
    return text.rstrip("0").removesuffix(".") if "." in text else text


def shortened(name: str, most: int = 60) -> str:
    """Cut a long name short, and mark the cut."""
    return name if len(name) <= most else f"{name[: most - 1].rstrip()}…"


def list_some(items: Iterable[object]) -> str:
    """List the first few items for a message."""
    names = [str(item) for item in items]
    more = f" and {len(names) - MAX_LISTED} more" if len(names) > MAX_LISTED else ""
    return (", ".join(names[:MAX_LISTED]) or "none") + more
