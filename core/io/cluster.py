"""Running jobs on a Dask cluster. Dask is imported only here, and only when it is used."""

import importlib
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from functools import partial
from threading import Thread
from typing import TYPE_CHECKING, TypeVar

from ..errors import BagsightError, Cancelled
from ..progress import Progress
from ..version import version
from .threads import awaited

if TYPE_CHECKING:
    import distributed

Result = TypeVar("Result")

CONNECT_SECONDS = 10
IDLE_SECONDS = 5  # between looks at whether the cluster has any worker


class LostCluster(BagsightError):
    """The scheduler cannot be reached any more."""


@contextmanager
def connect(address: str, progress: Progress) -> Iterator["distributed.Client"]:
    """Yield a client of a scheduler that is already running."""
    from distributed import Client

    def dial() -> Client:
        if not address.strip():  # Dask would start a cluster of child processes
            raise ValueError("the address is empty")
        return Client(
            address.strip(), timeout=CONNECT_SECONDS, set_as_default=False, direct_to_workers=False
        )

    def hang_up(call: "Future[Client]") -> None:
        if not call.exception():
            call.result().close()

    call = _in_background(dial)
    try:
        try:
            client = awaited(call, progress)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise BagsightError(
                f"Cannot reach a Dask scheduler at '{address}': {str(error).rstrip('.')}. Give the "
                "address that it prints when it starts, such as tcp://host:8786."
            ) from error
        yield client
    finally:
        call.add_done_callback(hang_up)  # at once, or after a cancel when the call gets through


def check_installed(client: "distributed.Client", progress: Progress) -> None:
    """Refuse a cluster whose scheduler or workers lack this version of Bagsight."""
    _check_python(client, progress)
    core = __name__.removesuffix(".io.cluster")

    def installed() -> str:  # nested, so that Dask sends its code and not its name
        try:
            importlib.import_module(f"{core}.workflows")
            return f"version {importlib.import_module(f'{core}.version').version()}"
        except ImportError as error:
            return str(error)

    def ask() -> dict[str, str]:
        return {"the scheduler": client.run_on_scheduler(installed)} | {
            f"the worker {address}": answer
            for address, answer in client.run(installed, on_error="ignore").items()
        }

    for who, answer in _answer(client, ask, progress).items():
        if answer != f"version {version()}":
            raise BagsightError(
                f"The cluster needs Bagsight {version()} on every machine, but {who} answers: "
                f"{answer}. Install it there with pip, and restart the cluster."
            )


def _check_python(client: "distributed.Client", progress: Progress) -> None:
    """This must come before any code is sent, which would crash another version of Python."""
    found = _answer(client, client.get_versions, progress)
    ours = "{}.{}".format(*sys.version_info)
    workers = {f"the worker {address}": one for address, one in found["workers"].items()}
    for who, versions in ({"the scheduler": found["scheduler"]} | workers).items():
        theirs = ".".join(versions["host"]["python"].split(".")[:2])
        if theirs != ours:
            raise BagsightError(
                f"This is Python {ours}, but {who} runs Python {theirs}, and Dask cannot mix them. "
                f"Start the cluster under Python {ours}."
            )


def count_threads(client: "distributed.Client", progress: Progress) -> int:
    return sum(_answer(client, client.nthreads, progress).values())


def submit(client: "distributed.Client", task: Callable[[], object]) -> "distributed.Future":
    with _naming_loss(client):
        return client.submit(partial(_run, task, version()), key=f"bagsight-{uuid.uuid4().hex}")


def _run(task: Callable[[], object], callers: str) -> object:
    if version() != callers:  # on a worker that joined after the check
        raise BagsightError(f"The cluster needs Bagsight {callers}, but a worker has {version()}.")
    return task()


def result_of(future: "distributed.Future", progress: Progress) -> object:
    """Wait for a task. If its worker dies, Dask runs it again on another."""
    next_look = time.monotonic() + IDLE_SECONDS

    def look() -> None:
        nonlocal next_look
        if time.monotonic() > next_look:
            next_look = time.monotonic() + IDLE_SECONDS
            if not count_threads(future.client, progress):
                progress.warn("The cluster has no workers. The run waits until one joins.")

    return _answer(future.client, future.result, progress, look)


def _answer(
    client: "distributed.Client",
    call: Callable[[], Result],
    progress: Progress,
    look: Callable[[], None] = lambda: None,
) -> Result:
    with _naming_loss(client):
        return awaited(_in_background(call), progress, look)


def _in_background(call: Callable[[], Result]) -> "Future[Result]":
    """Make a call that may block for ever in another thread, so that a cancel is still seen."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except BaseException as error:  # noqa: BLE001 (it is raised again in the caller's thread)
            future.set_exception(error)

    Thread(target=run, name="bagsight", daemon=True).start()
    return future


@contextmanager
def _naming_loss(client: "distributed.Client") -> Iterator[None]:
    from distributed import KilledWorker

    try:
        yield
    except KilledWorker as error:
        raise BagsightError(
            "Every worker that took a part of this raster died. Look in their logs; they may need "
            "more memory."
        ) from error
    except (BagsightError, Cancelled):
        raise
    except Exception as error:
        if client.status == "running" and not isinstance(error, (CancelledError, OSError)):
            raise
        raise LostCluster(
            "The connection to the Dask scheduler was lost. Run again, and what is finished is "
            "skipped."
        ) from error
