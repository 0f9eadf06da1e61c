"""The progress bar, the log and the cancel button, for code that knows nothing of QGIS."""

from __future__ import annotations

import ctypes
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import wraps
from typing import Any, TypeVar, cast

from .credentials import hide_in_causes, hide_in_record, without_secrets
from .errors import Cancelled

Function = TypeVar("Function", bound=Callable[..., Any])
_logger = logging.getLogger("bagsight")
for _name in ("rasterio._env", "rasterio._err"):  # through which GDAL's own warnings come
    logging.getLogger(_name).addFilter(hide_in_record)


@dataclass(frozen=True)
class Journal:
    """What a job has said, for its report: all `lines`, the `assumptions` and the `warnings`."""

    lines: list[str] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True, repr=False)
class Progress:
    """Your hooks into a running job.

    Args:
        show: Gets the share of the job that is done, from 0 to 1.
        is_cancelled: Asked a few times a second. If it returns true, the job raises `Cancelled`.
        info, warn: Get each line of the log. By default these go to the logger `bagsight`.
        start, end: The span of the progress bar that the present step fills.
        journal: Keeps what the job says. A job makes its own.
        subject: The class or the raster that the present step speaks of.
    """

    show: Callable[[float], None] = lambda fraction: None
    is_cancelled: Callable[[], bool] = lambda: False
    info: Callable[[str], None] = _logger.info
    warn: Callable[[str], None] = _logger.warning
    start: float = 0.0
    end: float = 1.0
    journal: Journal | None = None
    subject: str = ""

    def recording(self) -> Progress:
        """Return a progress that keeps a journal, and gives each warning and assumption once."""
        if self.journal is not None:
            return self
        journal = Journal()

        def info(text: str) -> None:
            journal.lines.append(text := without_secrets(text))
            self.info(text)

        def warn(text: str) -> None:
            if (text := without_secrets(text)) not in journal.warnings:
                journal.warnings.append(text)
                journal.lines.append(text)
                self.warn(text)

        return replace(self, info=info, warn=warn, journal=journal)

    @contextmanager
    def running(self) -> Iterator[Progress]:
        """Let this progress hear the log, and answer `check_cancelled`, in this thread."""
        _keep_thread_state()
        token = _current.set(self)
        try:
            yield self
        except Exception as error:
            hide_in_causes(error)
            raise
        finally:
            _current.reset(token)

    def assume(self, text: str) -> None:
        """Log `text`, and keep it among the assumptions."""
        if self.journal is None:
            self.info(text)
        elif (text := without_secrets(text)) not in self.journal.assumptions:
            self.journal.assumptions.append(text)
            self.info(text)

    def report(self, done: float) -> None:
        """Show the share of this step that is `done`, and raise `Cancelled` if asked to stop."""
        self.show(self._position(done))
        self.check()

    def check(self) -> None:
        """Raise `Cancelled` if asked to stop, and leave the bar where it is."""
        if self.is_cancelled():
            raise Cancelled

    def part(self, start: float, end: float) -> Progress:
        """Return the progress of a step that fills this one from `start` to `end`."""
        return replace(self, start=self._position(start), end=self._position(end))

    def split(self, count: int, start: float = 0.0) -> Iterator[Progress]:
        """Yield the progress of `count` equal steps that fill this one from `start` on."""
        width = (1 - start) / max(count, 1)
        return (self.part(start + i * width, start + (i + 1) * width) for i in range(count))

    def _position(self, done: float) -> float:
        return self.start + min(done, 1.0) * (self.end - self.start)


NO_PROGRESS = Progress()
_current: ContextVar[Progress] = ContextVar("progress", default=NO_PROGRESS)


def current() -> Progress:
    """Return the progress of the job that is running in this thread."""
    return _current.get()


def check_cancelled() -> None:
    """Raise `Cancelled` if the running job was asked to stop. Call it a few times a second."""
    current().check()


def unseen() -> Progress:
    """Return the progress of a short step that moves no bar, but can still be cancelled."""
    return Progress(is_cancelled=current().is_cancelled)


def job(function: Function) -> Function:
    """Make `function` a job: all that it calls speaks to the keyword argument `progress`."""

    @wraps(function)
    def run(*args: object, **kwargs: object) -> object:
        kwargs["progress"] = own = cast(Progress, kwargs.get("progress", NO_PROGRESS)).recording()
        with own.running():
            return function(*args, **kwargs)

    return cast(Function, run)


def _keep_thread_state() -> None:
    """Have Python remember this thread for as long as it lives, though Qt may have made it.

    Python forgets such a thread each time that a task ends. pyproj 3.7 then frees the thread's
    context but keeps its address, and crashes QGIS in the next task that touches a frame's CRS.
    """
    ctypes.pythonapi.PyGILState_Ensure()
