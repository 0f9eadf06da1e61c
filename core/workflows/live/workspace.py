"""What is kept of a raster while its labels change."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from uuid import uuid4
from weakref import finalize

import numpy as np
import shapely
from geopandas import GeoDataFrame
from shapely import Geometry

from ... import log
from ...data.arrays import thinned
from ...data.bags import NEGATIVE, UNLABELLED
from ...data.model import TARGET, SceneSummary
from ...data.sources import BACKGROUND, REJECTED, Labels
from ...data.space import SPACE_PIXELS, Space
from ...errors import BagsightError
from ...io.labels.classes import named, read_classes, verdicts
from ...io.labels.geometry import pixels_near, require_grid
from ...io.labels.label_field import with_label_field
from ...io.labels.position_errors import position_errors
from ...io.maps.score_map import M2_PER_HA
from ...io.maps.stream import Stream
from ...io.raster.band_choice import live_bands
from ...io.raster.cache import SHARED_CACHE, CachedCube
from ...io.raster.regions import Region
from ...io.raster.sampling import sample_pixels
from ...io.raster.scene import Raster, Scene, open_scene
from ...progress import Progress, check_cancelled, job, step
from ...solvers.cover.axes import Axes
from ...steps.mapping import regions_to_map

MAX_MARKS = 2000
SKETCH_PIXELS = 4000  # of a class's marks, and of the background
MOSTLY_HIDDEN = 0.5


class Workspace:
    """A `raster`, measured once. It holds no file open, and threads may share it."""

    @job
    def __init__(self, raster: Raster, *, progress: Progress | None = None) -> None:
        self._raster = raster
        self._cache_key = uuid4()
        finalize(self, SHARED_CACHE.forget, self._cache_key)
        with self.opened(all_bands=True) as scene:
            require_grid(scene)
            with step(0.3):
                self._live, _ = live_bands(scene)
            self.scene = scene.select(self._live)  # for its grid and bands, not to read
            rng = np.random.default_rng(0)
            with step(0.6):
                self.sample = sample_pixels(self.scene, SPACE_PIXELS, rng, margin=1)
            seen = _valid_share(self.scene)
        if seen < MOSTLY_HIDDEN:
            log.warn(
                f"Cloud or nodata hides about {min(1 - seen, 0.99):.0%} of this raster. Nothing "
                "there can be marked, found or counted."
            )
        grid = self.scene.grid
        pixel = grid.areas_at(*np.divmod(self.sample.places, grid.width)).mean()
        self.hectares = float(seen * grid.width * grid.height * pixel / M2_PER_HA)  # roughly
        self.space = Space.estimate(self.sample.pixels, self.sample.around)
        self.summary = SceneSummary.of(
            thinned(self.sample.pixels, SKETCH_PIXELS), self.space.background
        )

    @cached_property
    def axes(self) -> Axes:
        """Those in which a sketch of land cover is learned."""
        return Axes.of_space(self.space)

    @contextmanager
    def opened(self, all_bands: bool = False, keeps: bool = True) -> Iterator[Scene]:
        """Open the raster for one job.

        Args:
            all_bands: Whether to read the dead bands too.
            keeps: Whether the blocks that the job reads stay in the cache, for the next job.
        """
        with open_scene(self._raster) as scene:
            if keeps and scene.layout.is_worth_caching(len(scene.bands)):
                cube = CachedCube(scene.cube, keeps_all=True, owner=self._cache_key)
                scene = replace(scene, cube=cube)
            yield scene if all_bands else scene.select(self._live)

    def mark(self, shape: Geometry, metres: float) -> Geometry:
        """Return the outline of the pixels within so many metres of a shape on the map."""
        return pixels_near(shape, metres, self.scene)

    def region(self, area: Geometry | None) -> Region | None:
        """Place any area of interest on the raster's grid."""
        mask = None if area is None else GeoDataFrame(geometry=[area])
        return regions_to_map(mask, [self.scene])[0]

    @job
    def has_data(self, outline: Geometry, *, progress: Progress | None = None) -> bool:
        """Whether an outline on the raster holds any pixel that is not cloud or nodata."""
        on_grid = shapely.transform(outline, self.scene.grid.from_map)
        with self.opened() as scene:
            some = sample_pixels(scene, 1, np.random.default_rng(0), inside=Region([on_grid]))
        return len(some.pixels) > 0

    @job
    def marks_of(
        self, labels: Labels, name: str, of_cover: bool, *, progress: Progress | None = None
    ) -> list[tuple[Geometry, str, str | None]]:
        """Turn a layer of labels into marks: each an outline, a class and any rejection.

        Positive features with no class of their own get the class `name`.
        """
        if len(labels.features) > MAX_MARKS:
            raise BagsightError(
                f"The layer has {len(labels.features)} features, and the panel takes {MAX_MARKS}. "
                "Use 'Find targets from rough labels' in the toolbox."
            )
        labels = with_label_field(labels, "features")
        classes, features = (
            read_classes(labels, of_cover),
            named(labels.features, labels.label_field),
        )
        names = [name] if classes.names == (TARGET,) else classes.names
        errors = position_errors(labels, classes.numbers >= 0)
        found: list[tuple[Geometry, str, str | None]] = []
        lost = []
        rows = zip(features.geometry.items(), classes.numbers, errors, verdicts(features))
        for (feature, shape), number, metres, verdict in rows:
            check_cancelled()
            if number == UNLABELLED:
                continue
            if shape is None or (outline := self.mark(shape, metres)).is_empty:
                lost.append(feature)
            elif number == NEGATIVE:
                found.append((outline, BACKGROUND, REJECTED if verdict == REJECTED else None))
            else:
                found.append((outline, names[number], None))
        if not found:
            raise BagsightError(
                "No labelled feature of the layer lies on the raster. Check the CRS of both."
            )
        unlabelled = features.index[classes.numbers == UNLABELLED]
        log.warn_features("Features with no label are left out", unlabelled)
        log.warn_features("Features with no place on the raster are left out", lost)
        return found


def _valid_share(scene: Scene) -> float:
    whole = Stream(scene, precision=np.float32)
    stream = whole.sampled(SPACE_PIXELS) or whole
    with step(0):
        valid = sum(stream.each_batch(lambda blocks: np.array(sum(map(len, blocks)))))
    return float(
        valid / sum(one.width * one.height for one in stream.strips or [scene.grid.window])
    )
