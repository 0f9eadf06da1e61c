"""From a raster and some endmembers to a map of each one's share."""

from __future__ import annotations

from collections.abc import Iterable

from .. import log
from ..data.library import Library, listed_names
from ..data.model import Model
from ..data.options import BRIGHTNESSES, BandList, check_choice
from ..io.maps.map_file import claim_map
from ..io.maps.stream import Stream
from ..io.output import Outputs, PathLike
from ..io.raster.scene import Raster, open_scene
from ..progress import Progress, job, step
from ..steps.endmembers import (
    choose_spectra,
    endmembers_of_library,
    endmembers_of_model,
    log_endmembers,
)
from ..transfer import transfer
from .inputs import load_spectra


@job
def abundance_maps(
    raster: Raster,
    endmembers: Model | Library | PathLike,
    output: PathLike,
    *,
    spectra: str | int | Iterable[str | int] = (),
    brightness: str = "auto",
    other_band: bool = False,
    exclude_bands: BandList = "",
    scale: float | None = None,
    block_pixels: int | None = None,
    outputs: Outputs | None = None,
    progress: Progress | None = None,
) -> list[str]:
    """Unmix each pixel, and write a band for each endmember's share and one for the residual.

    Args:
        raster: A path, a `RasterSource`, an array of shape (bands, rows, columns), or a `Cube`.
        endmembers: A learned signature or a spectral library, or the file of either.
        output: The GeoTIFF to write.
        spectra: The names, or numbers from 1, of the library's spectra to use. By default, all.
        brightness: `free` lets a pixel be brighter or darker than its mixture, and `fixed` does
            not. `auto` is free unless the endmembers are on the raster's scale. Unless it is
            `fixed`, ground that a library lacks gets a share too, so the others sum to less than 1.
        other_band: Whether to add a band `other`, for the share of ground that a library lacks.
        exclude_bands: Bands to leave out, as text, a number or a sequence: `[1, "1340-1450 nm"]`.
        scale: Takes the raster's values to the endmembers' units. By default it is worked out.
        block_pixels: The most pixels to read at once. It does not change the result.

    Returns:
        The names of the bands.
    """
    check_choice("brightness", brightness, BRIGHTNESSES)
    with Outputs.of_job(outputs) as outputs, open_scene(raster) as scene:
        source = load_spectra(endmembers, outputs)
        outputs.protect(scene.files)
        draft = claim_map(outputs, output)
        if isinstance(source, Library):
            source = choose_spectra(source, spectra)
        elif listed_names(spectra):
            log.warn("The choice of spectra is ignored, since this is no library.")
        with step(0.1):
            moved = transfer(source, scene, exclude_bands, scale)
        if isinstance(source, Library):
            members = endmembers_of_library(moved, source.names, brightness)
        else:
            members = endmembers_of_model(moved, brightness)
        if other_band:
            members = members.with_other_band()
        log_endmembers(members)
        names = [*members.names, "residual"]
        title = f"{len(members.names)} endmembers"
        stream = Stream(moved.scene, block_pixels=block_pixels)
        with step(0.9):
            stream.write_map(draft, members.scorer(), title, band_names=names)
    return names
