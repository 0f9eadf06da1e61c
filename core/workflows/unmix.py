"""From a raster and some endmembers to a map of each one's share."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..data.arrays import Floats, squared_lengths, thinned
from ..data.library import Library, Spectrum
from ..data.model import Model
from ..data.options import BRIGHTNESSES, check_choice
from ..data.sources import Raster
from ..errors import BagsightError
from ..io.map_file import check_map_name
from ..io.output import PathLike, refuse_overwrite
from ..io.scene import Scene, open_scene
from ..io.stream import Stream
from ..progress import NO_PROGRESS, Progress
from ..solvers.abundances import abundances, amounts, background_endmembers
from ..solvers.detectors import scorer
from .library_matching import Laid, lay, load_spectra
from .matching import Matched, match

MAX_ENDMEMBERS = 100
SAME_SCALE = 1.3
SCALE_PIXELS = 1000


@dataclass(frozen=True, eq=False)
class _Endmembers:
    """Spectra on a scene's bands, and whether they are as bright as its pixels.

    Those are read as `factor` times the raster's values.
    """

    scene: Scene
    names: list[str]
    spectra: Floats
    is_to_scale: bool
    factor: float = 1.0


def abundance_maps(
    raster: Raster,
    endmembers: Model | Library | PathLike,
    output: PathLike,
    *,
    spectra: Sequence[str] = (),
    brightness: str = "auto",
    exclude_bands: str = "",
    scale: float | None = None,
    block_pixels: int | None = None,
    progress: Progress = NO_PROGRESS,
) -> list[str]:
    """Write a band for each endmember and one for the residual, and return the bands' names.

    `spectra` chooses from a library. `scale` takes the raster's values to the endmembers' units.
    """
    progress = progress.recording()
    check_choice("brightness", brightness, BRIGHTNESSES)
    check_map_name(output)
    source = load_spectra(endmembers, output)
    with open_scene(raster) as scene:
        refuse_overwrite([output], scene.files)
        first, second = progress.part(0, 0.05), progress.part(0.05, 0.1)
        if isinstance(source, Library):
            chosen = _choose(source, spectra)
            laid = lay(scene, source, chosen, exclude_bands, scale, first)
            given = _of_library(laid, [spectrum.name for spectrum in chosen], second)
        else:
            if spectra:
                progress.warn("The choice of spectra is ignored, since this is no library.")
            given = _of_model(match(scene, source, exclude_bands, scale, first), second)
        is_free = brightness == "free" or (brightness == "auto" and not given.is_to_scale)
        _report(given, is_free, progress)

        def score(pixels: Floats, step: Progress) -> Floats:
            rows = abundances(pixels, given.spectra, is_free, step)
            rows[:, -1] /= given.factor
            return rows

        names, title = [*given.names, "residual"], f"{len(given.names)} endmembers"
        stream = Stream(given.scene, block_pixels=block_pixels)
        stream.write_map(output, score, title, progress.part(0.1, 1), band_names=names)
    return names


def _of_model(matched: Matched[Model], progress: Progress) -> _Endmembers:
    model, pixels = matched.model, matched.pixels
    if matched.differs:
        progress.warn("This scene is unlike the one learned on. Look at the residual band.")
    progress.assume(
        "The shares are of the learned spectrum. If no labelled pixel was pure, that is itself a "
        "mixture, and they overstate the pure material's."
    )
    targets, mixture = model.targets, model.fit.mixture
    if model.fit.blend:  # a material's variants are too like it to be told apart
        counts = [len(material.spectra) for material in model.fit.blend.materials]
        targets = dict([*targets.items()][first] for first in np.cumsum([0, *counts[:-1]]))
    if mixture:
        others = mixture.endmembers
    else:
        scores = scorer(model.detector, model, model.background)(pixels, progress.part(0, 0.3))
        others = background_endmembers(pixels, scores, progress.part(0.3, 1))
        progress.assume(
            f"A model from '{model.method}' has no background endmembers, so {len(others)} are "
            "taken from this raster."
        )
    names = [*targets, *(f"background_{k}" for k in range(1, len(others) + 1))]
    spectra = np.vstack([*targets.values(), others])
    return _Endmembers(
        matched.scene, names, spectra, not (mixture and mixture.unit_norm), matched.factor
    )


def _choose(library: Library, names: Sequence[str]) -> list[Spectrum]:
    chosen = list(dict.fromkeys(map(library.choose, names)) or library.spectra)
    if not 2 <= len(chosen) <= MAX_ENDMEMBERS:
        raise BagsightError(
            f"Unmixing takes 2 to {MAX_ENDMEMBERS} spectra, not {len(chosen)}. Choose one for each "
            "main material of the scene."
        )
    return chosen


def _of_library(laid: Laid, names: list[str], progress: Progress) -> _Endmembers:
    pixels = thinned(laid.pixels, SCALE_PIXELS)
    ratio = float(np.median(amounts(pixels, laid.spectra, progress).sum(axis=1)))
    if not (ratio > 0 and squared_lengths(laid.spectra).any()):
        raise BagsightError(
            "No mixture of the library's spectra is at all like the raster's. Check that both "
            "hold reflectance."
        )
    is_to_scale = 1 / SAME_SCALE < ratio < SAME_SCALE
    if not is_to_scale:
        progress.warn(
            f"A typical pixel is {ratio:.2g} times as bright as its mixture of the library's "
            "spectra, so the two are not on one scale."
        )
    return _Endmembers(laid.scene, names, laid.spectra, is_to_scale)


def _report(given: _Endmembers, is_free: bool, progress: Progress) -> None:
    if is_free:
        progress.assume("Each pixel may be brighter or darker than its mixture.")
    count, bands = given.spectra.shape
    if count > bands + (not is_free):
        progress.warn(
            f"{bands} bands cannot tell {count} endmembers apart: other proportions fit as well."
        )
    progress.info(f"The bands are {', '.join(given.names)}, and the residual.")
