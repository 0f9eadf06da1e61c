"""Moving a run's finished outputs into place, all of them or none."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

Release = Callable[[Sequence[Path]], AbstractContextManager[object]]
_release: ContextVar[Release | None] = ContextVar("release", default=None)


@dataclass
class Changes:
    """What waits for a run to succeed.

    Args:
        moves: For each final name, the draft to put there.
        stale: For each file to remove, the draft that succeeds it.
        last: Changes inside databases, which cannot be taken back and so come last.
        folders: Removes the drafts' folders.
    """

    moves: dict[Path, Path] = field(default_factory=dict)
    stale: dict[Path, Path] = field(default_factory=dict)
    last: list[Callable[[], None]] = field(default_factory=list)
    folders: ExitStack = field(default_factory=ExitStack)

    def make(self) -> None:
        """Make them. Each old file waits among the drafts, to go back if a later one fails."""
        drafts, numbers = self.stale | self.moves, count()
        release = _release.get() or nullcontext
        with release([name for name in drafts if name.exists()]), ExitStack() as undo:
            for final, draft in drafts.items():
                if os.path.lexists(final):
                    kept = draft.with_name(f".old-{next(numbers)}")
                    _set_aside(final, kept, is_replaced=final in self.moves)
                    undo.callback(_quietly, os.replace, kept, final)
                else:
                    undo.callback(_quietly, os.unlink, final)
                if final in self.moves:
                    os.replace(draft, final)
            for step in self.last:
                step()
            undo.pop_all()


def _set_aside(file: Path, kept: Path, is_replaced: bool) -> None:
    """With a second link, not even a kill leaves the name empty. Windows would lock both links."""
    if is_replaced and sys.platform != "win32":
        with suppress(OSError):
            return os.link(file, kept)
    return os.replace(file, kept)


def _quietly(step: Callable[..., None], *paths: Path) -> None:
    with suppress(OSError):
        step(*paths)


@contextmanager
def releasing(release: Release) -> Iterator[None]:
    """Within the block, have the host `release` any open files while they are replaced."""
    token = _release.set(release)
    try:
        yield
    finally:
        _release.reset(token)
