"""The windows of one raster, shared out on a Dask cluster a few at a time.

The workers only read. Their results come back to the caller, which writes the map, and which keeps
each part in a folder beside it until the map is whole, for a rerun to start from.
"""

import os
import shutil
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, cast
from zipfile import BadZipFile

import numpy as np

from ..data.arrays import Floats
from ..errors import BagsightError
from ..progress import NO_PROGRESS, Progress
from .cluster import check_installed, count_threads, result_of, submit
from .output import PathLike, WriteError, digest
from .reader import Reader
from .scene import Scene
from .settings import blas, gdal_cache
from .stream import Part
from .threads import Job, ahead

if TYPE_CHECKING:
    from distributed import Client, Future

WINDOWS_IN_A_TASK = 8
SPARE_TASKS = 32  # beyond two for each of the cluster's threads, for workers that join later


@contextmanager
def on_cluster(
    client: "Client", output: PathLike, job: str, progress: Progress
) -> Iterator["Mosaic"]:
    """Yield a runner for a `Stream`. Parts of another `job` for the same output are dropped."""
    check_installed(client, progress)
    folder = _folder(output)
    for stale in folder.glob("*"):
        if not stale.name.startswith(job):
            stale.unlink(missing_ok=True)
    if any(folder.glob("*.npz")):
        progress.info("The parts that an earlier run finished are used again.")
    try:
        yield Mosaic(client, folder, job)
    except BaseException:
        if any(folder.glob("*.npz")):
            progress.info(f"The finished parts stay in '{folder}', for a rerun.")
        raise


def drop_parts(output: PathLike) -> None:
    """Remove what an unfinished run kept for a map, now that there is a whole one."""
    shutil.rmtree(_folder(output), ignore_errors=True)


def _folder(output: PathLike) -> Path:
    final = Path(os.path.realpath(output))
    return final.with_name(f".{final.name}.parts")


@dataclass
class Mosaic:
    client: "Client"
    folder: Path
    job: str
    passes: int = 0

    def __call__(
        self,
        scene: Scene,
        work: Job[Part, Floats],
        parts: Iterable[Part],
        count: int,
        progress: Progress,
    ) -> Generator[Floats, None, None]:
        self.passes += 1
        running: dict[Path, Future] = {}

        def start(some: list[Part]) -> tuple[Path, Callable[[], object]]:
            progress.check()
            name = digest(f"{self.passes} {[window for window, _ in some]}")
            file, task = (
                self.folder / f"{self.job}-{name}.npz",
                partial(_run, scene.reader, work, some),
            )
            if not file.exists():
                running[file] = submit(self.client, task)
            return file, task

        left = iter(parts)
        groups = iter(lambda: list(islice(left, WINDOWS_IN_A_TASK)), [])
        steps = progress.split(-(-count // WINDOWS_IN_A_TASK))
        started = ahead(map(start, groups), SPARE_TASKS + 2 * count_threads(self.client, progress))
        try:
            for (file, task), step in zip(started, steps, strict=True):
                step.report(0)
                if file in running or (results := _load(file)) is None:
                    running[file] = running.get(file) or submit(self.client, task)
                    results = _received(running[file], step)
                    del running[file]
                    _save(file, results)
                yield from results
        finally:
            for future in running.values():
                future.release()


def _run(reader: Reader, work: Job[Part, Floats], parts: list[Part]) -> list[Floats] | str:
    """Return a fault as its message, since Dask cannot carry the GDAL errors chained to it."""
    try:
        with (
            gdal_cache.claim(reader.layout.cache_bytes),
            blas.single(),
            closing(reader.open()) as file,
        ):
            return [work(file, part, NO_PROGRESS) for part in parts]
    except BagsightError as error:
        return str(error)


def _received(future: "Future", progress: Progress) -> list[Floats]:
    if isinstance(results := result_of(future, progress), str):
        raise BagsightError(
            f"On a worker, which must see the raster under the same name: {results}"
        )
    return cast(list[Floats], results)


def _save(file: Path, results: list[Floats]) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        np.savez(file, *results)
    except OSError as error:
        raise WriteError(file, error.strerror or error) from error


def _load(file: Path) -> list[Floats] | None:
    """A part that a kill cut short fails the archive's own checks."""
    with suppress(OSError, ValueError, EOFError, BadZipFile), np.load(file) as archive:
        return [archive[name] for name in archive.files]
    return None
