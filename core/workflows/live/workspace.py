"""What is kept of a raster while its labels change, and what is learned from each change."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from geopandas import GeoSeries
from shapely import Geometry

from ... import log
from ...data.arrays import Floats, LocalScorer, Scorer, thinned
from ...data.bags import NEGATIVE, NONE, UNLABELLED, Bags
from ...data.ensemble import SPACE_PIXELS, Space
from ...data.model import TARGET, Detector
from ...data.options import LearnOptions
from ...data.sources import BACKGROUND, REJECTED, Labels, Reviewed
from ...errors import BagsightError
from ...io.labels.classes import named, read_classes, unnamed, verdicts
from ...io.labels.geometry import pixels_near, require_grid
from ...io.labels.label_field import with_label_field
from ...io.labels.placing import Placed, place_labels
from ...io.labels.position_errors import position_errors
from ...io.maps.precision import as_fast_as_safe
from ...io.maps.stream import Stream
from ...io.raster.band_choice import live_bands
from ...io.raster.kept import KeptCube, Store
from ...io.raster.regions import Region
from ...io.raster.sampling import sample_pixels
from ...io.raster.scene import Raster, Scene, open_scene
from ...progress import NO_PROGRESS, Progress, job, unseen
from ...report.maps import stretch_of
from ...solvers.detectors.classes import class_scorer
from ...solvers.detectors.rules import loosely
from ...solvers.mi_ace import learn_mi_ace
from ...solvers.screening import screen_scene
from ..learn import learn
from ..training_set import Learned

KEPT_BYTES, MAX_MARKS = 400 * 2**20, 2000
SKETCH_PIXELS, SKETCH_BAGS = 4000, 50  # of a class's marks, and of the background


@dataclass(frozen=True, eq=False)
class Lesson:
    """What some labels teach.

    Args:
        detectors: By class.
        placed: The labels on the grid.
        floors, tops: For each class, the score of typical ground and that of a clear target.
        precision: The type in which it is safe to score.
        learned: The model and its diagnosis, unless this is a sketch.
    """

    detectors: dict[str, Detector]
    placed: Placed
    floors: Floats
    tops: Floats
    precision: type
    learned: Learned | None

    @property
    def scorer(self) -> Scorer | LocalScorer:
        """Gives a pixel the best score of any class, and then that of each."""
        return class_scorer([*self.detectors.values()])

    @property
    def doubtful(self) -> list[object]:
        """The marks whose pixels belie their labels, by their ids."""
        if self.learned is None:
            return []
        flags = unnamed(self.learned.table)["flag"]
        ids = flags.index[flags.isin(["looks empty", "holds target"])]
        return [one for one in ids.tolist() if not isinstance(one, Reviewed)]

    @property
    def advice(self) -> str:
        """How the marks are doing, and what to do next."""
        checks = [
            one.diagnosis for one in (self.learned.checked if self.learned else []) if one.diagnosis
        ]
        if count := len(self.doubtful):
            some = "1 mark disagrees" if count == 1 else f"{count} marks disagree"
            return f"{some} with the rest; see the red triangle. Right-click a mark to remove it."
        if any(one.has_rival for one in checks):
            return "The marks share two things. Mark the one that you do not want as 'not here'."
        if checks and all(one.has_evidence for one in checks):
            return "The marks agree on a target. Mark more, or go on to Review."
        return "The marks do not yet prove a common target. Add some on different ground."

    def scores(self, pixels: Floats, around: Floats) -> Floats:
        """Return each class's score for `pixels`, given the mean of those `around` each."""
        return loosely(self.scorer)(pixels, around)[:, 1:]


class Workspace:
    """A `raster`, measured once. It holds no file open, and threads may share it."""

    @job
    def __init__(self, raster: Raster, *, progress: Progress = NO_PROGRESS) -> None:
        self._raster, self._store = raster, Store(KEPT_BYTES)
        with self.opened(all_bands=True) as scene:
            require_grid(scene)
            self._live, _ = live_bands(scene, progress.part(0, 0.3))
            self.scene = scene = scene.select(self._live)  # for its grid and bands, not to read
            rng, step = np.random.default_rng(0), progress.part(0.3, 0.9)
            self.sample = sample_pixels(scene, SPACE_PIXELS, rng, step, with_contrasts=True)
        self.space = Space.estimate(self.sample.pixels, self.sample.around)
        self._ground = [
            thinned(one, SKETCH_PIXELS) for one in (self.sample.pixels, self.sample.around)
        ]
        self.stretch = stretch_of(self.sample.pixels[:, scene.bands.colours])

    @contextmanager
    def opened(self, all_bands: bool = False, keeps: bool = True) -> Iterator[Scene]:
        """Yield a job's scene, on its live or `all_bands`. It `keeps` what is read, or not."""
        with open_scene(self._raster) as scene:
            scene = Scene(KeptCube(scene.cube, self._store), scene.bands) if keeps else scene
            yield scene if all_bands else scene.select(self._live)

    def mark(self, shape: Geometry, metres: float) -> Geometry:
        """Return the outline of the pixels within some `metres` of a `shape` on the map."""
        return pixels_near(shape, metres, self.scene)

    @job
    def marks_of(
        self, labels: Labels, name: str, *, progress: Progress = NO_PROGRESS
    ) -> list[tuple[Geometry, str, str | None]]:
        """Return the outline, the class and any rejection of each of some `labels` on the raster.

        Positive features with no class of their own get the class `name`.
        """
        if len(labels.features) > MAX_MARKS:
            raise BagsightError(
                f"The layer has {len(labels.features)} features, and the panel takes {MAX_MARKS}. "
                "Use 'Find targets from rough labels' in the toolbox."
            )
        labels = with_label_field(labels, "features")
        classes, features = read_classes(labels), named(labels.features, labels.label_field)
        names = [name] if classes.names == (TARGET,) else classes.names
        errors = position_errors(labels, classes.numbers >= 0)
        found: list[tuple[Geometry, str, str | None]] = []
        lost = []
        rows = zip(features.geometry.items(), classes.numbers, errors, verdicts(features))
        for (feature, shape), number, metres, verdict in rows:
            progress.check()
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

    @job
    def sketch(self, labels: Labels, *, progress: Progress = NO_PROGRESS) -> Lesson:
        """Learn roughly from `labels`: MI-ACE on their pixels and the kept sample of the scene."""
        with self.opened() as scene:
            placed = place_labels(labels, scene)
            rejected = np.array([one.mean(axis=0) for one in _read(scene, placed.rejected)])
            negative, marked = _read(scene, placed.negative), []
            for number, name in enumerate(placed.names):
                marked.append(_read(scene, placed.positive[placed.classes == number]))
                if not marked[-1]:
                    raise BagsightError(f"No mark of '{name}' lies on a valid pixel of the raster.")
        ground, background, detectors = self._ground[0], self.space.background, {}
        if negative:
            every = _with_scene(marked, np.vstack(negative), ground)
            ground = every.with_background(screen_scene(every).shared).negative
            background = Space.estimate(ground, ground).background
        for name, bags in zip(placed.names, marked):
            fit = learn_mi_ace(Bags.of(bags, ground), background, LearnOptions(), unseen())
            detectors[name] = Detector("ace", fit, background, rejected if rejected.size else None)
        pixels = np.vstack([bag for bags in marked for bag in bags])
        return self._lesson(detectors, placed, (pixels, pixels * np.nan), None)

    @job
    def learn(self, labels: Labels, *, progress: Progress = NO_PROGRESS) -> Lesson:
        """Learn from `labels` the very model that `find_targets` would."""
        with self.opened(all_bands=True) as scene:
            learned = learn(labels, LearnOptions(), True, [scene], progress)
        bags = learned.data.bags
        rows = slice(len(bags.positive_pixels))
        marked = (thinned(part, SPACE_PIXELS) for part in (bags.pixels[rows], bags.around(rows)))
        return self._lesson(learned.model.detectors, learned.data.placed, (*marked,), learned)

    def _lesson(
        self,
        detectors: dict[str, Detector],
        placed: Placed,
        marked: tuple[Floats, ...],
        learned: Learned | None,
    ) -> Lesson:
        """The scale comes from the whole scene, so a place keeps its colour as the view moves."""
        score, some = class_scorer([*detectors.values()]), self.sample
        ground = loosely(score)(*self._ground)[:, 1:]
        floors = np.median(ground, axis=0)
        tops = np.vstack([ground, loosely(score)(*marked)[:, 1:]]).max(axis=0)
        precision = as_fast_as_safe(Stream(self.scene), some.pixels, score).precision
        return Lesson(
            detectors, placed, floors, np.maximum(tops, floors + 1e-6), precision, learned
        )


def _with_scene(marked: list[list[Floats]], negative: Floats, scene: Floats) -> Bags:
    """Make bags of each class's marks, of the negative pixels, and of a sample of the scene."""
    groups = [(bag, number) for number, bags in enumerate(marked) for bag in bags]
    groups.append((negative, NEGATIVE))
    owned = [(pixels, kind, feature) for feature, (pixels, kind) in enumerate(groups)]
    return Bags.in_line([*owned, (scene, UNLABELLED, NONE)])


def _read(scene: Scene, shapes: GeoSeries) -> list[Floats]:
    """Return some pixels of each of the newest `shapes` that has any."""
    rng, newest = np.random.default_rng(0), shapes.iloc[-SKETCH_BAGS:]
    with scene.caching():
        samples = [
            sample_pixels(scene, SKETCH_PIXELS // len(newest), rng, unseen(), inside=Region([one]))
            for one in newest
        ]
    return [one.pixels for one in samples if len(one.pixels)]
