"""One model over many scenes, in this process or on a Dask cluster."""

from __future__ import annotations

import re
import traceback
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np
from geopandas import GeoDataFrame

from .. import log
from ..credentials import file_name
from ..data.library import Library
from ..data.model import Model
from ..data.options import BACKGROUNDS, BandList, check_choice
from ..data.sources import RasterSource
from ..errors import BagsightError, Cancelled
from ..io.maps.cluster import LostCluster, check_installed, result_of, submit
from ..io.maps.map_file import job_of
from ..io.output import Outputs, PathLike, require_ours
from ..io.raster.cube import ArrayCube, Cube
from ..io.raster.opening import absolute_name
from ..io.raster.scene import Raster
from ..progress import Progress, advance, job, steps
from ..steps.mapping import choose_detector
from .inputs import load_spectra
from .map import detection_map

if TYPE_CHECKING:
    from distributed import Client

MAPPED, SKIPPED, FAILED = "mapped", "skipped", "failed"


@dataclass(frozen=True)
class Outcome:
    """What became of one raster in `detection_maps`.

    Args:
        raster, output: The raster, and the path of its map.
        status: `mapped`, `skipped` if the map was already finished, or `failed`.
        error: Why it failed, if it did.
        warnings, assumptions: What the job said of this raster.
    """

    raster: RasterSource | Cube
    output: Path
    status: str = FAILED
    error: str = ""
    warnings: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()


@job
def detection_maps(
    rasters: Iterable[Raster] | Mapping[str, Raster],
    model: Model | Library | PathLike,
    folder: PathLike,
    *,
    spectrum: str | int = "",
    detector: str = "model",
    background: str = "auto",
    mask: GeoDataFrame | None = None,
    exclude_bands: BandList = "",
    scale: float | None = None,
    client: Client | None = None,
    progress: Progress | None = None,
) -> list[Outcome]:
    """Map many rasters with one model. A failure spares the rest, and a finished map is kept.

    Args:
        rasters: A list of what `detection_map` takes, or a dictionary of them by name.
        model: A learned signature or a spectral library, or the file of either.
        folder: Where each `NAME_map.tif` goes, named by the raster's key or else after its file.
        spectrum, detector, background, mask, exclude_bands, scale: As in `detection_map`.
        client: A Dask client, on whose cluster each raster is one task.

    Returns:
        An `Outcome` for each raster, in their order.
    """
    scenes = _scenes(rasters, Path(folder).absolute())
    with Outputs() as outputs:  # each map is committed by itself, so this only checks the names
        given = load_spectra(model, outputs)
        outputs.protect(scene.raster.name for scene in scenes)
        for scene in scenes:
            outputs.reserve(scene.output)
    check_choice("background", background, BACKGROUNDS)
    choose_detector(given, detector)
    if isinstance(given, Library):
        given.choose(spectrum)
    draw = partial(
        detection_map,
        model=given,
        spectrum=spectrum,
        detector=detector,
        background=background,
        mask=mask,
        exclude_bands=exclude_bands,
        scale=scale,
        skip_finished=True,
    )
    if client is None:
        outcomes = [_logged(_map(draw, scene)) for scene in steps(scenes)]
    else:
        outcomes = _on_cluster(client, draw, scenes)
    advance(1)
    counts = Counter(outcome.status for outcome in outcomes)
    log.info(", ".join(f"{counts[one]} {one}" for one in (MAPPED, SKIPPED, FAILED)) + ".")
    return outcomes


def _scenes(rasters: Iterable[Raster] | Mapping[str, Raster], folder: Path) -> list[Outcome]:
    holds_pixels = isinstance(rasters, np.ndarray) and rasters.ndim > 1
    if holds_pixels or isinstance(rasters, (str, Path, RasterSource, Cube)):
        raise BagsightError("Give a list of rasters, or give this one to detection_map.")
    given = rasters.values() if isinstance(rasters, Mapping) else rasters
    sources = list(map(_source, given))
    if not sources:
        raise BagsightError("There are no rasters to map. Check the pattern that lists them.")
    stems = (
        re.sub(r"[^\w. +-]", "_", file_name(one.name).stem) + f"_{k}" * isinstance(one, ArrayCube)
        for k, one in enumerate(sources, 1)
    )
    names = list(rasters if isinstance(rasters, Mapping) else stems)
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise BagsightError(
            f"Several rasters are called {log.list_some(repeated)}, so their maps would replace "
            "one another. Give a dictionary from a name for each to its raster."
        )
    outputs = [folder / f"{name}_map.tif" for name in names]
    return list(map(Outcome, sources, outputs))


def _source(raster: Raster) -> RasterSource | Cube:
    if isinstance(raster, (Cube, np.ndarray)):
        return raster if isinstance(raster, Cube) else ArrayCube(raster)
    source = RasterSource.of(raster)
    return replace(source, path=absolute_name(source.path))


def _map(draw: Callable[..., object], scene: Outcome) -> Outcome:
    # What a scene says is kept in its outcome, since it may be mapped on another machine.
    with log.held_back() as journal:
        scene = _tried(draw, scene)
    return replace(scene, warnings=tuple(journal.warnings), assumptions=tuple(journal.assumptions))


def _tried(draw: Callable[..., object], scene: Outcome) -> Outcome:
    try:
        require_ours(scene.output, lambda old: job_of(old) != "")
        status = MAPPED if draw(scene.raster, output=scene.output) else SKIPPED
        scene = replace(scene, status=status)
    except Cancelled:
        raise
    except BagsightError as error:
        scene = replace(scene, error=str(error))
    except Exception:  # noqa: BLE001 (a bug keeps its traceback, but spares the other scenes)
        scene = replace(scene, error=traceback.format_exc())
    return scene


def _on_cluster(
    client: Client, draw: Callable[..., object], scenes: list[Outcome]
) -> list[Outcome]:
    check_installed(client)
    futures, outcomes = [], []
    try:
        for scene in scenes:
            advance(0)
            futures.append(submit(client, partial(_map, draw, scene)))
        for scene, future in zip(steps(scenes), futures):
            try:
                outcome = cast(Outcome, result_of(future))
            except LostCluster:
                raise
            except BagsightError as error:
                outcome = replace(scene, error=str(error))
            if outcome.status != FAILED and not outcome.output.exists():
                log.warn("Some maps are on the workers' own disks. Give a folder that all share.")
            outcomes.append(_logged(outcome))
    finally:
        for future in futures:
            future.release()
    return outcomes


def _logged(outcome: Outcome) -> Outcome:
    for text in outcome.assumptions:
        log.info(f"{outcome.raster.name}: {text}")
    for text in filter(None, (*outcome.warnings, outcome.error)):
        log.warn(f"{outcome.raster.name}: {text}")
    log.info(f"{outcome.raster.name}: {outcome.status} ({outcome.output.name}).")
    return outcome
