"""What is kept of a raster while its labels change, and what is learned from each change."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from uuid import uuid4
from weakref import finalize

import numpy as np
from geopandas import GeoSeries
from shapely import Geometry

from ... import log
from ...data.arrays import Floats, thinned
from ...data.bags import NEGATIVE, NONE, UNLABELLED, Bags
from ...data.model import TARGET, Model, SceneSummary
from ...data.options import LearnOptions
from ...data.scorer import Scorer
from ...data.sources import BACKGROUND, REJECTED, Labels, ReviewedFeature
from ...data.space import SPACE_PIXELS, Space
from ...errors import BagsightError
from ...io.labels.classes import named, read_classes, unnamed, verdicts
from ...io.labels.geometry import pixels_near, require_grid
from ...io.labels.label_field import with_label_field
from ...io.labels.placing import Placement, place_labels
from ...io.labels.position_errors import position_errors
from ...io.maps.precision import as_fast_as_safe
from ...io.maps.stream import Stream
from ...io.raster.band_choice import live_bands
from ...io.raster.cache import SHARED_CACHE, CachedCube
from ...io.raster.regions import Region
from ...io.raster.sampling import sample_pixels
from ...io.raster.scene import Raster, Scene, open_scene
from ...progress import Progress, check_cancelled, job, step
from ...report.maps import stretch_of
from ...solvers.mi_ace import learn_mi_ace
from ...solvers.scoring import model_scorer, with_best
from ...solvers.screening import screen_scene
from ...steps.learning import Learning, learn_targets

MAX_MARKS = 2000
SKETCH_PIXELS, SKETCH_BAGS = 4000, 50  # of a class's marks, and of the background


@dataclass(frozen=True, eq=False)
class Lesson:
    """What some labels teach.

    Args:
        model: What scores the pixels.
        placed: The labels on the grid.
        floors, tops: For each class, the score of typical ground and that of a clear target.
        precision: The type in which it is safe to score.
        learned: The diagnosis, and the data behind it, unless this is a sketch.
    """

    model: Model
    placed: Placement
    floors: Floats
    tops: Floats
    precision: type
    learned: Learning | None

    @property
    def scorer(self) -> Scorer:
        """Gives a pixel the best score of any class, and then that of each."""
        return model_scorer(self.model).then(with_best)

    @property
    def doubtful(self) -> list[object]:
        """The marks whose pixels belie their labels, by their ids."""
        if self.learned is None:
            return []
        flags = unnamed(self.learned.table)["flag"]
        ids = flags.index[flags.isin(["looks empty", "holds target"])]
        return [one for one in ids.tolist() if not isinstance(one, ReviewedFeature)]

    @property
    def advice(self) -> str:
        """How the marks are doing, and what to do next."""
        checks = self.learned.diagnoses if self.learned else []
        if count := len(self.doubtful):
            some = "1 mark disagrees" if count == 1 else f"{count} marks disagree"
            return f"{some} with the rest; see the red triangle. Right-click a mark to remove it."
        if any(one.has_rival for one in checks):
            return "The marks share two things. Mark the one that you do not want as 'not here'."
        if checks and all(one.has_evidence for one in checks):
            return "The marks agree on a target. Mark more, or go on to Review."
        return "The marks do not yet prove a common target. Add some on different ground."

    def scores(self, squares: Floats) -> Floats:
        """Return each class's score for the middle pixel of each of some squares of pixels."""
        scorer = model_scorer(self.model)
        features = scorer.features(squares.reshape(-1, squares.shape[-1]))
        return scorer.at_centres(features.reshape(*squares.shape[:3], -1))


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
        self.space = Space.estimate(self.sample.pixels, self.sample.around)
        self._summary = SceneSummary.of(
            thinned(self.sample.pixels, SKETCH_PIXELS), self.space.background
        )
        self.stretch = stretch_of(self.sample.pixels[:, self.scene.bands.colours], self.scene.bands)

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

    @job
    def marks_of(
        self, labels: Labels, name: str, *, progress: Progress | None = None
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
        classes, features = read_classes(labels), named(labels.features, labels.label_field)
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

    @job
    def sketch(self, labels: Labels, *, progress: Progress | None = None) -> Lesson:
        """Learn roughly from `labels`: MI-ACE on their pixels and the kept sample of the scene."""
        with self.opened() as scene:
            placed = place_labels(labels, scene)
            rejected = np.array([one.mean(axis=0) for one in _read(scene, placed.rejected)])
            negative = _read(scene, placed.negative)
            marked = []
            for number, name in enumerate(placed.names):
                marked.append(_read(scene, placed.positive[placed.classes == number]))
                if not marked[-1]:
                    raise BagsightError(f"No mark of '{name}' lies on a valid pixel of the raster.")
        ground = thinned(self.sample.pixels, SKETCH_PIXELS)
        background, fits = self.space.background, {}
        if negative:
            every = _with_scene(marked, np.vstack(negative), ground)
            ground = every.with_background(screen_scene(every).shared).negative
            background = Space.estimate(ground, ground).background
        for name, bags in zip(placed.names, marked):
            with step(0):
                fits[name] = learn_mi_ace(Bags.of(bags, ground), background, LearnOptions())
        model = Model(
            "mi-ace",
            self.scene.bands,
            fits,
            background,
            self._summary,
            {},
            rejected if rejected.size else None,
        )
        pixels = np.vstack([bag for bags in marked for bag in bags])
        return self._lesson(model, placed, model_scorer(model).alone(pixels), None)

    @job
    def learn(self, labels: Labels, *, progress: Progress | None = None) -> Lesson:
        """Learn from `labels` the very model that `find_targets` would."""
        with self.opened(all_bands=True) as scene:
            learned = learn_targets([scene], labels, LearnOptions(), wants_table=True)
        bags = learned.data.bags
        rows = thinned(np.arange(len(bags.positive_pixels)), SPACE_PIXELS)
        marked = bags.patches.scores(model_scorer(learned.model), rows)
        return self._lesson(learned.model, learned.data.placed, marked, learned)

    def _lesson(
        self,
        model: Model,
        placed: Placement,
        marked: Floats,
        learned: Learning | None,
    ) -> Lesson:
        """Scale the colours by the scores of the whole scene and of the marks, not by the view."""
        score, some = model_scorer(model), self.sample
        ground = some.patches.scores(score, thinned(np.arange(len(some.pixels)), SKETCH_PIXELS))
        floors = np.median(ground, axis=0)
        tops = np.vstack([ground, marked]).max(axis=0)
        precision = as_fast_as_safe(Stream(self.scene), some.pixels, score).precision
        return Lesson(model, placed, floors, np.maximum(tops, floors + 1e-6), precision, learned)


def _with_scene(marked: list[list[Floats]], negative: Floats, scene: Floats) -> Bags:
    """Make bags of each class's marks, of the negative pixels, and of a sample of the scene."""
    groups = [(bag, number) for number, bags in enumerate(marked) for bag in bags]
    groups.append((negative, NEGATIVE))
    owned = [(pixels, kind, feature) for feature, (pixels, kind) in enumerate(groups)]
    return Bags.in_line([*owned, (scene, UNLABELLED, NONE)])


def _read(scene: Scene, shapes: GeoSeries) -> list[Floats]:
    """Return some pixels of each of the newest `shapes` that has any."""
    rng = np.random.default_rng(0)
    newest = shapes.iloc[-SKETCH_BAGS:]
    with scene.caching(), step(0):
        samples = [
            sample_pixels(scene, SKETCH_PIXELS // len(newest), rng, inside=Region([one]))
            for one in newest
        ]
    return [one.pixels for one in samples if len(one.pixels)]
