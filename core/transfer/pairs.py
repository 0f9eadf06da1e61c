"""Pixels of a raster, paired with those of a model's scene or of another raster by their place."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import shapely
from rasterio.crs import CRS
from rasterio.errors import CRSError
from rasterio.transform import Affine

from ..data.arrays import Floats, Indices, thinned
from ..data.model import Anchors
from ..errors import BagsightError
from ..io.labels.geometry import regrid
from ..io.raster.encoding import is_complete
from ..io.raster.grid import Grid
from ..io.raster.regions import Region
from ..io.raster.sample import read_squares
from ..io.raster.sampling import PREVIEW, sample_pixels
from ..io.raster.scene import Scene
from ..progress import step
from .sampled import SampledScene

# Of each raster, a model keeps so many values (pixels x bands), in a number of pixels within these
# bounds. A survey of many rasters shares the room of this many.
ANCHOR_VALUES, FEWEST_ANCHORS, MOST_ANCHORS, MOST_RASTERS = 2**17, 256, 1024, 8
DIGITS = 8
SOUGHT = 8000  # pixels of one raster, of which another may have data at only a few
OUT_OF_REGISTER = 2  # pixels, as flight lines and dates often are
COMPARED_BANDS = 8


def anchors_of(rasters: Sequence[SampledScene]) -> Anchors:
    """Keep some pixels of each of the `rasters`, with their places on the first one's map."""
    home = rasters[0].scene.grid
    count = _anchor_count(rasters[0].pixels.shape[1])
    count = min(count, max(count * MOST_RASTERS // len(rasters), 1))
    points, pixels = [], []
    for raster in rasters:
        grid = raster.scene.grid
        rows = thinned(np.arange(len(raster.places)), count)
        points.append(grid.in_crs_of(home, _centres(raster.places[rows], grid)))
        pixels.append(raster.pixels[rows])
    is_placed = np.isfinite(np.vstack(points)).all(axis=1)
    crs = home.crs.to_wkt() if home.crs else None
    return Anchors(crs, np.vstack(points)[is_placed], _rounded(np.vstack(pixels)[is_placed]))


def _anchor_count(bands: int) -> int:
    return int(np.clip(ANCHOR_VALUES // bands, FEWEST_ANCHORS, MOST_ANCHORS))


def _rounded(values: Floats) -> Floats:
    """Drop the digits that would only swell a model's file."""
    short = [float(f"{value:.{DIGITS}g}") for value in values.ravel().tolist()]
    return np.reshape(short, values.shape)


def _centres(places: Indices, grid: Grid) -> Floats:
    rows, columns = np.divmod(places, grid.width)
    return np.column_stack([columns, rows]) + 0.5


def pair_with_anchors(scene: Scene, anchors: Anchors) -> tuple[Floats, Floats]:
    """Return a scene's pixels at the places of a model's anchors, and the anchors' own pixels."""
    try:
        crs = CRS.from_wkt(anchors.crs) if anchors.crs else None
    except CRSError as error:
        raise BagsightError("The model is damaged: its 'crs' is not valid.") from error
    the_map = Grid(1, 1, Affine.identity(), crs)
    return _paired(scene, the_map.onto(scene.grid, anchors.points), anchors.pixels)


def frame_of(scene: Scene) -> np.ndarray:
    """Return the edge of a `scene` as one shape, with points enough to bend onto another grid."""
    return np.array(
        [shapely.segmentize(shapely.box(0, 0, scene.grid.width, scene.grid.height), 256)]
    )


def pair_scenes(scene: Scene, other: Scene) -> tuple[Floats, Floats]:
    """Sample the ground that two scenes share, and return its pixels as each scene has them."""
    inside = Region(regrid(frame_of(scene), scene, other))
    rng = np.random.default_rng(0)
    with step(0):
        some = sample_pixels(other, SOUGHT, rng, inside=inside, pattern=PREVIEW)
    points = other.grid.onto(scene.grid, _centres(some.places, other.grid))
    is_shared = is_complete(values_under(some.places, other, scene))
    rows = thinned(np.flatnonzero(is_shared), 2 * _anchor_count(some.pixels.shape[1]))
    return _paired(scene, points[rows], some.pixels[rows])


def values_under(places: Indices, scene: Scene, other: Scene) -> Floats:
    """Return another scene's pixels at some places of a scene, with NaN where it has none."""
    points = scene.grid.onto(other.grid, _centres(places, scene.grid))
    is_on = other.grid.holds(points)
    values = np.full((len(places), other.band_count), np.nan)
    values[is_on] = _squares_at(other, points[is_on], 0)[:, 0]
    return values


def _paired(scene: Scene, points: Floats, known: Floats) -> tuple[Floats, Floats]:
    """Pair known pixels with a scene's at their points, shifted to where they agree best."""
    is_on = scene.grid.holds(points)
    patches = _squares_at(scene, points[is_on], OUT_OF_REGISTER)
    known = known[is_on]
    middle = patches.shape[1] // 2
    is_valid = is_complete(patches[:, middle])
    patches, known = patches[is_valid], known[is_valid]
    if len(known) < 2:
        return patches[:, middle], known
    patches = np.where(is_complete(patches)[..., None], patches, patches[:, [middle]])
    bands = thinned(np.arange(known.shape[1]), COMPARED_BANDS)
    gaps = np.abs(_ranks(patches[..., bands]) - _ranks(known[:, None, bands])).mean(axis=(0, 2))
    return patches[:, middle if gaps[middle] == gaps.min() else gaps.argmin()], known


def _ranks(values: Floats) -> Indices:
    return values.argsort(axis=0, kind="stable").argsort(axis=0)


def _squares_at(scene: Scene, points: Floats, reach: int) -> Floats:
    columns, rows = points.astype(np.intp).T
    return read_squares(scene, rows, columns, reach)
