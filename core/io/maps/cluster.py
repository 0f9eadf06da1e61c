"""Running jobs on a Dask cluster. Dask is imported only here, and only when it is used.

The workers only read. Their results come back to the caller, which writes the map, and which keeps
each part in a folder beside it until the map is whole, for a rerun to start from.
"""

from __future__ import annotations

import importlib
import shutil
import sys
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, TypeVar, cast
from uuid import uuid4
from zipfile import BadZipFile

import numpy as np

from ... import log
from ...errors import BagsightError, Cancelled
from ...progress import advance, check_cancelled
from ...version import version
from ..draft import Draft, WriteError
from ..output import Outputs, PathLike
from ..paths import resolved
from ..raster.layout import gdal_cache
from ..raster.scene import Scene
from ..raster.threads import Task, ahead, awaited, blas
from ..scratch import digest
from .map_file import fingerprint
from .same_files import require_same, signatures_of
from .stream import Arrays, Part, Runner, Stream

if TYPE_CHECKING:
    import distributed
    from distributed import Client

Result = TypeVar("Result")

CONNECT_SECONDS = 10
IDLE_SECONDS = 5  # between looks at whether the cluster has any worker
WINDOWS_IN_A_TASK = 8
SPARE_TASKS = 32  # beyond two for each of the cluster's threads, for workers that join later


class LostCluster(BagsightError):
    """The scheduler cannot be reached any more."""


@contextmanager
def connect(address: str, timeout: float = CONNECT_SECONDS) -> Iterator[Client]:
    """Yield a client of a scheduler that is already running."""
    from distributed import Client

    def dial() -> Client:
        if not address.strip():  # Dask would start a cluster of child processes
            raise ValueError("the address is empty")
        return Client(
            address.strip(), timeout=timeout, set_as_default=False, direct_to_workers=False
        )

    def hang_up(call: Future[Client]) -> None:
        if not call.exception():
            call.result().close()

    call = _in_background(dial)
    try:
        try:
            client = awaited(call)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise BagsightError(
                f"Cannot reach a Dask scheduler at '{address}': {str(error).rstrip('.')}. Give the "
                "address that it prints when it starts, such as tcp://host:8786."
            ) from error
        yield client
    finally:
        call.add_done_callback(hang_up)  # at once, or after a cancel when the call gets through


def check_installed(client: Client) -> None:
    """Refuse a cluster whose scheduler or workers lack this version of Bagsight."""
    _check_python(client)
    core = __name__.removesuffix(".io.maps.cluster")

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

    for who, answer in _answer(client, ask).items():
        if answer != f"version {version()}":
            raise BagsightError(
                f"The cluster needs Bagsight {version()} on every machine, but {who} answers: "
                f"{answer}. Install it there with pip, and restart the cluster."
            )


def submit(client: Client, task: Callable[[], object]) -> distributed.Future:
    """Start a task on the cluster."""
    from distributed.protocol.pickle import dumps

    with _naming_loss(client):
        return client.submit(run_task, dumps(task), version(), key=f"bagsight-{uuid4().hex}")


def result_of(future: distributed.Future, patience: float = IDLE_SECONDS) -> object:
    """Wait for a task's result. If its worker dies, Dask runs it again on another.

    After `patience` seconds, the user is told if the cluster has no workers.
    """
    next_look = time.monotonic() + patience

    def look() -> None:
        nonlocal next_look
        if time.monotonic() > next_look:
            next_look = time.monotonic() + patience
            if not _count_threads(future.client):
                log.warn("The cluster has no workers. The run waits until one joins.")

    return _answer(future.client, future.result, look)


@contextmanager
def stream_for(
    scene: Scene, draft: Draft, outputs: Outputs, client: Client | None, *settings: object
) -> Iterator[Stream]:
    """Yield the stream for a map: on the client's cluster if there is one, and else in threads.

    The `settings`, such as a model, are all else that the map depends on. A rerun with the same
    ones starts from the parts that were finished.
    """
    outputs.afterwards(partial(_drop_parts, draft.name))
    if client is None:
        yield Stream(scene)
        return
    job = fingerprint(scene.cube, scene.bands, scene.conversion, scene.calibration, *settings)
    with on_cluster(client, draft.name, job) as runner:
        yield Stream(scene, runner=runner)


@contextmanager
def on_cluster(client: Client, output: PathLike, job: str) -> Iterator[Runner]:
    """Yield a runner that does a stream's work on the cluster.

    Finished parts are kept beside the `output`. Those of any other `job` are removed first.
    """
    check_installed(client)
    folder = _folder(output)
    for stale in folder.glob("*"):
        if not stale.name.startswith(job):
            stale.unlink(missing_ok=True)
    if any(folder.glob("*.npz")):
        log.info("The parts that an earlier run finished are used again.")
    try:
        yield _Runner(client, folder, job)
    except BaseException:
        if any(folder.glob("*.npz")):
            log.info(f"The finished parts stay in '{folder}', for a rerun.")
        raise


def _drop_parts(output: PathLike) -> None:
    """Remove the parts that an unfinished run kept for a map, which is now whole."""
    shutil.rmtree(_folder(output), ignore_errors=True)


def _folder(output: PathLike) -> Path:
    final = Path(resolved(output))
    return final.with_name(f".{final.name}.parts")


@dataclass
class _Runner:
    """Shares out a few windows to a task, and keeps each result in a file of the folder."""

    client: Client
    folder: Path
    job: str
    passes: int = 0

    def __call__(
        self,
        scene: Scene,
        work: Task[Part, Arrays],
        parts: Iterable[Part],
        count: int,
    ) -> Generator[Arrays, None, None]:
        self.passes += 1
        running: dict[Path, distributed.Future] = {}
        run = partial(_run, signatures_of(scene.files), scene, work)

        def start(some: list[Part]) -> tuple[Path, Callable[[], object]]:
            check_cancelled()
            name = digest(f"{self.passes} {[window for window, _ in some]}")
            file, task = self.folder / f"{self.job}-{name}.npz", partial(run, some)
            if not file.exists():
                running[file] = submit(self.client, task)
            return file, task

        left = iter(parts)
        groups = iter(lambda: list(islice(left, WINDOWS_IN_A_TASK)), [])
        started = ahead(map(start, groups), SPARE_TASKS + 2 * _count_threads(self.client))
        try:
            for done, (file, task) in enumerate(started):
                advance(done * WINDOWS_IN_A_TASK / count)
                if file in running or (results := _load(file)) is None:
                    running[file] = running.get(file) or submit(self.client, task)
                    results = _received(running[file])
                    del running[file]
                    _save(file, results)
                yield from results
        finally:
            for future in running.values():
                future.release()


def _run(
    signatures: dict[str, str], scene: Scene, work: Task[Part, Arrays], parts: list[Part]
) -> list[Arrays] | str:
    """Return a fault as its message, since Dask cannot carry the GDAL errors chained to it."""
    try:
        require_same(signatures)
        cache = gdal_cache.claim(scene.layout.cache_bytes)
        with cache, blas.single():
            return [work(scene, part) for part in parts]
    except BagsightError as error:
        return str(error)


def _received(future: distributed.Future) -> list[Arrays]:
    if isinstance(results := result_of(future), str):
        raise BagsightError(
            f"On a worker, which must see the raster under the same name: {results}"
        )
    return cast(list[Arrays], results)


def _save(file: Path, results: list[Arrays]) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        np.savez(file, [len(one) for one in results], *chain(*results))
    except OSError as error:
        raise WriteError(file, error.strerror or error) from error


def _load(file: Path) -> list[Arrays] | None:
    """A part that a kill cut short fails the archive's own checks."""
    with suppress(OSError, ValueError, EOFError, BadZipFile), np.load(file) as archive:
        counts, *arrays = (archive[name] for name in archive.files)
        left = iter(arrays)
        return [tuple(islice(left, count)) for count in counts]
    return None


def run_task(pickled: bytes, callers: str) -> object:
    """Run a task on a worker, which may have joined after the check of versions.

    The task is unpickled here, since Dask shuts down a worker that fails to do that itself.
    """
    from distributed.protocol.pickle import loads

    if version() != callers:
        raise BagsightError(f"The cluster needs Bagsight {callers}, but a worker has {version()}.")
    try:
        task = loads(pickled)
    except ImportError as error:
        raise BagsightError(
            f"A worker cannot load the raster's code: {error}. Install it on every machine."
        ) from None
    return task()


def _count_threads(client: Client) -> int:
    return sum(_answer(client, client.nthreads).values())


def _check_python(client: Client) -> None:
    """This must come before any code is sent, which would crash another version of Python."""
    found = _answer(client, client.get_versions)
    ours = "{}.{}".format(*sys.version_info)
    workers = {f"the worker {address}": one for address, one in found["workers"].items()}
    for who, versions in ({"the scheduler": found["scheduler"]} | workers).items():
        theirs = ".".join(versions["host"]["python"].split(".")[:2])
        if theirs != ours:
            raise BagsightError(
                f"This is Python {ours}, but {who} runs Python {theirs}, and Dask cannot mix them. "
                f"Start the cluster under Python {ours}."
            )


def _answer(
    client: Client,
    call: Callable[[], Result],
    look: Callable[[], None] = lambda: None,
) -> Result:
    with _naming_loss(client):
        return awaited(_in_background(call), look)


def _in_background(call: Callable[[], Result]) -> Future[Result]:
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
def _naming_loss(client: Client) -> Iterator[None]:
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
