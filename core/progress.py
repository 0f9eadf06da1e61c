"""Progress, messages and cancellation, carried into code that knows nothing of QGIS."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from .errors import Cancelled

_log = logging.getLogger("bagsight")


@dataclass(frozen=True)
class Progress:
    """The caller's hooks, and the span of its progress bar that the present step fills."""

    show: Callable[[float], None] = lambda fraction: None
    is_cancelled: Callable[[], bool] = lambda: False
    info: Callable[[str], None] = _log.info
    warn: Callable[[str], None] = _log.warning
    start: float = 0.0
    end: float = 1.0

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
