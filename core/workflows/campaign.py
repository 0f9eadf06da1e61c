"""One model over many scenes, in this process or on a Dask cluster."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from geopandas import GeoDataFrame

from ..data.library import Library
from ..data.model import Model
from ..data.options import BACKGROUNDS, BandList, check_choice
from ..io.maps.raster_names import name_rasters
from ..io.output import Outputs, PathLike
from ..io.raster.scene import Raster
from ..progress import Progress, job
from ..steps.campaign import Outcome, map_each
from ..steps.mapping import choose_detector
from .inputs import load_spectra
from .map import detection_map

if TYPE_CHECKING:
    from distributed import Client

__all__ = ["Outcome", "detection_maps"]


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
    scenes = [
        Outcome(raster, Path(folder).absolute() / f"{name}_map.tif")
        for name, raster in name_rasters(rasters).items()
    ]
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
    return map_each(draw, scenes, client)
