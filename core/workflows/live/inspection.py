"""One place, as an analyst judges it: its spectrum beside others, and the imagery round it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from rasterio.windows import Window

from ...data.arrays import Floats
from ...data.bands import Bands
from ...data.library import Library
from ...io.output import PathLike
from ...io.raster.scene import Scene
from ...progress import Progress, job, step
from ...report.maps import in_colour
from ...steps.identification import Identifier
from ...transfer import transfer
from ..inputs import load_library
from .workspace import Lesson, Workspace

CHIP_REACH, GUARD, SURROUNDINGS = 15, 1, 5  # pixels from the place
CELL = 32  # reads are rounded out to these, so that a cursor nearby finds them kept


@dataclass(frozen=True, eq=False)
class Curve:
    """A spectrum's `name`, and its `values` on some `bands`."""

    name: str
    values: Floats
    bands: Bands


@dataclass(frozen=True, eq=False)
class Inspection:
    """What there is to see of a pixel.

    Args:
        pixel, background: Its spectrum, and the median of those a little way round it.
        chip: The imagery with the pixel at its centre, as RGBA from 0 to 1.
        target, score: The learned spectrum of its best class and its score, if there is a lesson.
        match, fits: The nearest spectrum of a library, if any, and whether it explains the pixel.
    """

    pixel: Curve
    background: Curve
    chip: Floats
    target: Curve | None = None
    score: float | None = None
    match: Curve | None = None
    fits: bool = False


class Inspector:
    """Looks at places in a `workspace`, with the spectra of any `library` to compare."""

    @job
    def __init__(
        self,
        workspace: Workspace,
        library: Library | PathLike | None = None,
        *,
        progress: Progress | None = None,
    ) -> None:
        self._workspace = workspace
        self._library: tuple[Identifier, list[Curve]] | None = None
        if library is not None:
            known = load_library(library)
            with workspace.opened(all_bands=True) as scene:
                with step(0.5):
                    moved = transfer(known, scene, "", None)
                with step(0.5):
                    identifier = Identifier.of(moved, known.names)
            pairs = zip(known.names, moved.spectra)
            self._library = identifier, [Curve(*pair, moved.model.bands) for pair in pairs]

    @job
    def inspect(
        self, x: float, y: float, lesson: Lesson | None, *, progress: Progress | None = None
    ) -> Inspection | None:
        """Look at `x` and `y` in the raster's CRS with any `lesson`. Nodata gives `None`."""
        grid = self._workspace.scene.grid
        column, row = np.floor(grid.from_map(grid.wrap(np.array([x, y])))).tolist()
        if not (0 <= column < grid.width and 0 <= row < grid.height):
            return None
        with self._workspace.opened() as scene:
            image, bands = _round(scene, int(column), int(row)), scene.bands
            pixel, ground = image[CHIP_REACH, CHIP_REACH], _ground(image)
            if np.isnan(pixel).any():
                return None
            found = Inspection(
                Curve("Pixel", pixel, bands),
                Curve("Background", np.median(ground, axis=0), bands),
                in_colour(image[..., bands.colours], self._workspace.stretch),
            )
            if self._library:
                identifier, curves = self._library
                theirs = _round(replace(identifier.scene, cube=scene.cube), int(column), int(row))
                naming = identifier.namer.name(
                    theirs[CHIP_REACH, CHIP_REACH][None], _ground(theirs)
                )
                if (
                    at := naming.runner_up if naming.material is None else naming.material
                ) is not None:
                    found = replace(found, match=curves[at], fits=naming.material is not None)
        if lesson is None:
            return found
        near = slice(CHIP_REACH - 1, CHIP_REACH + 2)
        scores = lesson.scores(image[None, near, near])[0]
        name, detector = [*lesson.model.detectors.items()][scores.argmax()]
        background = lesson.model.background
        likeness = background.cosines(detector.spectra - background.mean)(pixel[None])
        target = Curve(name, detector.spectra[likeness.argmax()], bands)
        return replace(found, target=target, score=float(scores.max()))


def _round(scene: Scene, column: int, row: int) -> Floats:
    """Read the square of a chip round a pixel, with NaN beyond the raster."""
    left, top = ((value - CHIP_REACH) // CELL * CELL for value in (column, row))
    window = Window(left, top, 2 * CELL, 2 * CELL).intersection(scene.grid.window)
    image = np.pad(scene.read(window), [(CHIP_REACH,) * 2] * 2 + [(0, 0)], constant_values=np.nan)
    down, across, side = row - window.row_off, column - window.col_off, 2 * CHIP_REACH + 1
    return image[down : down + side, across : across + side]


def _ground(image: Floats) -> Floats:
    """Return the valid pixels a little way from a chip's centre, or else the centre itself."""
    distances = np.abs(np.indices(image.shape[:2]) - CHIP_REACH).max(axis=0)
    is_wanted = (distances > GUARD) & (distances <= SURROUNDINGS) & ~np.isnan(image).any(axis=-1)
    return image[is_wanted if is_wanted.any() else distances == 0]
