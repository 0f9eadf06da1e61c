"""The progress bar, the log and the cancel button, for code that knows nothing of QGIS.

Only a job takes a `Progress`. All that it calls finds the job's `Run` through a context variable.
"""

from __future__ import annotations

import ctypes
import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, Protocol, TypeVar, cast

from .credentials import hide_in_causes, hide_in_record
from .errors import Cancelled

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item", covariant=True)
_logger = logging.getLogger("bagsight")
for _name in ("rasterio._env", "rasterio._err"):  # through which GDAL's own warnings come
    logging.getLogger(_name).addFilter(hide_in_record)


@dataclass(frozen=True, repr=False)
class Progress:
    """Your hooks into a running job.

    Args:
        show: Gets the share of the job that is done, from 0 to 1.
        is_cancelled: Asked a few times a second. If it returns true, the job raises `Cancelled`.
        info, warn: Get each line of the log. By default these go to the logger `bagsight`.
    """

    show: Callable[[float], None] = lambda fraction: None
    is_cancelled: Callable[[], bool] = lambda: False
    info: Callable[[str], None] = _logger.info
    warn: Callable[[str], None] = _logger.warning

    def running(self) -> AbstractContextManager[Run]:
        """Send here all that this thread says and does within the block."""
        return Run(self).entered()


@dataclass(frozen=True)
class Journal:
    """What a job has said, for its report. `features` has those that each line names."""

    lines: list[str] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    features: dict[str, tuple[str, list[object]]] = field(default_factory=dict)  # and the problem


@dataclass
class Run:
    """The state of a running job.

    Args:
        subject: The class or the raster that the log now speaks of.
        doubts: Where the doubts about the labels go, if they are not to be warnings yet.
        shown: Where the bar stands. It never goes back.
        span: Where the present step begins and ends on the bar.
    """

    hooks: Progress
    journal: Journal = field(default_factory=Journal)
    subject: str = ""
    doubts: list[str] | None = None
    shown: float = 0.0
    span: tuple[float, float] = (0.0, 1.0)

    @contextmanager
    def entered(self) -> Iterator[Run]:
        """Make it this thread's run within the block."""
        _keep_thread_state()
        token = _current.set(self)
        try:
            yield self
        except Exception as error:
            hide_in_causes(error)
            raise
        finally:
            _current.reset(token)


_current: ContextVar[Run | None] = ContextVar("run", default=None)


def current() -> Run:
    """Return this thread's run. Outside any job, it is one that only the logger hears."""
    return _current.get() or Run(Progress())


def job(function: Function) -> Function:
    """Run a public function under its `progress`, or with none as a part of the caller's run."""

    @wraps(function)
    def run(*args: object, **kwargs: object) -> object:
        progress = cast("Progress | None", kwargs.get("progress"))
        if progress is None and _current.get():
            return function(*args, **kwargs)
        with (progress or Progress()).running() as own:
            result = function(*args, **kwargs)
            own.hooks.show(1.0)  # its outputs are in place, so it is too late to cancel
            return result

    return cast(Function, run)


def check_cancelled() -> None:
    """Raise `Cancelled` if the running job was asked to stop. Call it a few times a second."""
    run = _current.get()
    if run and run.hooks.is_cancelled():
        raise Cancelled


def advance(done: float) -> None:
    """Show what share of the present step is done, and raise `Cancelled` if asked to stop."""
    run = current()
    start, end = run.span
    run.shown = max(run.shown, end if done >= 1 else start + done * (end - start))
    run.hooks.show(run.shown)
    check_cancelled()


@contextmanager
def step(share: float) -> Iterator[None]:
    """Give the block the next `share` of the present step. With 0, it leaves the bar alone."""
    run = current()
    start, end = outer = run.span
    run.span = own = run.shown, min(run.shown + share * (end - start), end)
    try:
        advance(0)
        yield
        run.span = own  # a loop of steps may have been left unfinished
        advance(1)
    finally:
        run.span = outer


class _Countable(Protocol[Item]):
    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Item]: ...


def steps(items: _Countable[Item]) -> Iterator[Item]:
    """Yield each item in a step of its own. Together they fill what is left of the present one."""
    run = current()
    outer, first = run.span, run.shown
    width = (outer[1] - first) / max(len(items), 1)
    for done, item in enumerate(items):
        run.span = own = first + done * width, first + (done + 1) * width
        try:
            advance(0)
            yield item
        finally:
            if run.span is own:  # or else the loop was abandoned, and the run has moved on
                run.span = outer


def _keep_thread_state() -> None:
    """Have Python remember this thread for as long as it lives, though Qt may have made it.

    Python forgets such a thread each time that a task ends. pyproj 3.7 then frees the thread's
    context but keeps its address, and crashes QGIS in the next task that touches a frame's CRS.
    """
    ctypes.pythonapi.PyGILState_Ensure()
