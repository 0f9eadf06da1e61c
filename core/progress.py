"""Progress, messages and cancellation, carried into code that knows nothing of QGIS."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from .errors import Cancelled

_log = logging.getLogger("bagsight")


@dataclass(frozen=True)
class Journal:
    """What a run has said so far, for its report. `lines` has everything, in order."""

    lines: list[str] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True, repr=False)
class Progress:
    """The caller's hooks, and the span of its progress bar that the present step fills."""

    show: Callable[[float], None] = lambda fraction: None
    is_cancelled: Callable[[], bool] = lambda: False
    info: Callable[[str], None] = _log.info
    warn: Callable[[str], None] = _log.warning
    start: float = 0.0
    end: float = 1.0
    journal: Journal | None = None

    def recording(self) -> "Progress":
        """Return a progress that keeps a journal, and gives each warning and assumption once."""
        if self.journal is not None:
            return self
        journal = Journal()

        def info(text: str) -> None:
            journal.lines.append(text)
            self.info(text)

        def warn(text: str) -> None:
            if text not in journal.warnings:
                journal.warnings.append(text)
                journal.lines.append(text)
                self.warn(text)

        return replace(self, info=info, warn=warn, journal=journal)

    def assume(self, text: str) -> None:
        """Say how the input was taken, where it could have been taken otherwise."""
        if self.journal is None:
            self.info(text)
        elif text not in self.journal.assumptions:
            self.journal.assumptions.append(text)
            self.info(text)

    def report(self, done: float) -> None:
        """Show the share of this step that is done, and raise `Cancelled` if asked to stop."""
        self.show(self._position(done))
        self.check()

    def check(self) -> None:
        """Raise `Cancelled` if asked to stop, and leave the bar where it is."""
        if self.is_cancelled():
            raise Cancelled

    def part(self, start: float, end: float) -> "Progress":
        """Return the progress of a step that fills this one from `start` to `end`."""
        return replace(self, start=self._position(start), end=self._position(end))

    def split(self, count: int, start: float = 0.0) -> "Iterator[Progress]":
        """Yield the progress of `count` equal steps that fill this one from `start` on."""
        width = (1 - start) / max(count, 1)
        return (self.part(start + i * width, start + (i + 1) * width) for i in range(count))

    def _position(self, done: float) -> float:
        return self.start + min(done, 1.0) * (self.end - self.start)


NO_PROGRESS = Progress()
