"""The ways to a lesson: a quick sketch, the full learning, and a saved model."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import cast

import numpy as np
from geopandas import GeoSeries

from ...data.arrays import Floats, thinned
from ...data.bags import NEGATIVE, NONE, UNLABELLED, Bags
from ...data.model import Model
from ...data.options import LearnOptions
from ...data.sources import Labels
from ...data.space import SPACE_PIXELS, Space
from ...errors import BagsightError
from ...io.labels.placing import Placement, place_labels
from ...io.maps.precision import as_fast_as_safe
from ...io.maps.stream import Stream
from ...io.model_file import read_model, save_model
from ...io.output import Outputs, PathLike
from ...io.raster.regions import Region
from ...io.raster.sample import Sample
from ...io.raster.sampling import sample_pixels
from ...io.raster.scene import Scene, open_scene
from ...progress import Progress, job, step
from ...solvers.cover.detector import Cover
from ...solvers.cover.learner import sketch_cover
from ...solvers.mi_ace import learn_mi_ace
from ...solvers.scoring import model_scorer
from ...solvers.screening import screen_scene
from ...steps.class_mapping import covers_of, covers_on
from ...steps.expectations import Outlook
from ...steps.learning import Learning, learn, learn_classes
from ...steps.training_set import read_training_set
from ...transfer import adapt, transfer
from ..inputs import load_target_model
from .advice import advised
from .lesson import Lesson
from .marked import Carried, Marked, joined
from .workspace import SKETCH_PIXELS, Workspace

SKETCH_BAGS = 50  # of a class


@job
def sketch(
    workspace: Workspace, labels: Labels, of_cover: bool, *, progress: Progress | None = None
) -> Lesson:
    """Learn roughly, from some pixels of the newest labels and the kept sample of the scene."""
    with workspace.opened() as scene:
        placed = place_labels(labels, scene, of_cover)
        rejected, negative = _read(scene, placed.rejected), _read(scene, placed.negative)
        marked = []
        for number, name in enumerate(placed.names):
            marked.append(_read(scene, placed.positive[placed.classes == number]))
            if not marked[-1]:
                raise BagsightError(f"No mark of '{name}' lies on a valid pixel of the raster.")
    ground = thinned(workspace.sample.pixels, SKETCH_PIXELS)
    if of_cover:
        with step(0):
            fits = sketch_cover(_bags(marked, negative + rejected, ground), workspace.axes)
        bands, background = workspace.scene.bands, workspace.space.background
        model = Model(
            "cover", bands, dict(zip(placed.names, fits)), background, workspace.summary, {}
        )
    else:
        model = _sketch_targets(workspace, dict(zip(placed.names, marked)), negative, ground)
        if rejected:
            model = replace(model, rejected=np.array([one.mean(axis=0) for one in rejected]))
    scores = model_scorer(model).alone(np.vstack([bag for bags in marked for bag in bags]))
    return replace(
        _lesson(model, workspace.scene, workspace.sample, placed, scores), is_sketch=True
    )


@job
def teach(
    workspace: Workspace,
    labels: Labels,
    of_cover: bool,
    *,
    progress: Progress | None = None,
) -> Lesson:
    """Learn the very model that `find_targets` would, or for land cover `classify`."""
    with workspace.opened(all_bands=True) as scene:
        learned = _learn([scene], labels, of_cover, ())
    bags, model = learned.data.bags, learned.model
    rows = thinned(np.arange(len(bags.positive_pixels)), SPACE_PIXELS)
    scores = bags.patches.scores(model_scorer(model), rows)
    lesson = _lesson(model, workspace.scene, workspace.sample, learned.data.placed, scores)
    if of_cover:
        lesson = replace(lesson, outlook=Outlook.of([*model.fits], covers_of(model)))
    return advised(lesson, learned)


@job
def teach_with(
    workspace: Workspace,
    own: Marked,
    others: Sequence[Carried],
    of_cover: bool,
    *,
    progress: Progress | None = None,
) -> Lesson:
    """Learn from the marks of this raster and of some `others`, of which some must be positive.

    A mark speaks only for the raster that it was made on, so the rasters may be of other days.
    """
    every, foreign = joined(own, others)
    with ExitStack() as stack:
        scenes = [stack.enter_context(workspace.opened(all_bands=True))]
        scenes += [stack.enter_context(open_scene(one.raster)) for one in others]
        with step(0.8):
            learned = _learn(scenes, cast(Labels, every.labels), of_cover, foreign)
    return advised(apply(workspace, learned.model, own.labels), learned)


@job
def apply(
    workspace: Workspace, given: Model, labels: Labels | None, *, progress: Progress | None = None
) -> Lesson:
    """Make a model ready as `target_list` or `class_map` would. The labels do not change it."""
    of_cover = isinstance(given.detector, Cover)
    with workspace.opened(all_bands=True) as scene, step(0):
        placed = place_labels(labels, scene, of_cover, to_learn=False) if labels else None
        moved, outlook = transfer(given, scene, "", None), None
        if of_cover:
            covers = covers_on(moved)
            outlook = Outlook.elsewhere([*given.fits], [(covers, moved.pixels)])
            on_raster = dict(zip(moved.model.detectors.values(), covers))
            model = moved.model.with_detectors(on_raster.__getitem__)
        else:
            model = adapt(Stream(moved.scene), moved, "model", "auto")
        some = sample_pixels(moved.scene, SKETCH_PIXELS, np.random.default_rng(0), margin=1)
    known = model.exemplars
    scores = [known[name].typical_score if name in known else -np.inf for name in model.fits]
    lesson = _lesson(model, moved.scene, some, placed, np.array([scores]))
    return replace(lesson, pixels=moved.pixels, factor=moved.factor, stored=given, outlook=outlook)


@job
def open_model(path: PathLike, *, progress: Progress | None = None) -> tuple[Model, bool]:
    """Read a model of targets or of land cover, and say if it is of land cover."""
    model = read_model(path)
    if isinstance(model.detector, Cover):
        return model, True
    with Outputs() as outputs:
        return load_target_model(model, outputs), False


@job
def write_model(model: Model, path: PathLike, *, progress: Progress | None = None) -> None:
    with Outputs() as outputs:
        save_model(model, outputs.claim(path))


def _learn(
    scenes: list[Scene], labels: Labels, of_cover: bool, foreign: Sequence[Collection[object]]
) -> Learning:
    options = LearnOptions()
    with step(0.25):
        method = "cover" if of_cover else options.method
        data = read_training_set(scenes, labels, method, "", options.seed, foreign)
    with step(0.7):
        return learn_classes(data, options.seed) if of_cover else learn(data, options, False)


def _sketch_targets(
    workspace: Workspace, marked: dict[str, list[Floats]], negative: list[Floats], ground: Floats
) -> Model:
    """Learn each class by MI-ACE."""
    background, fits = workspace.space.background, {}
    if negative:
        every = _bags([*marked.values()], [np.vstack(negative)], ground)
        ground = every.with_background(screen_scene(every).shared).negative
        background = Space.estimate(ground, ground).background
    for name, bags in marked.items():
        with step(0):
            fits[name] = learn_mi_ace(Bags.of(bags, ground), background, LearnOptions())
    return Model("mi-ace", workspace.scene.bands, fits, background, workspace.summary, {})


def _lesson(
    model: Model, scene: Scene, some: Sample, placed: Placement | None, marked: Floats
) -> Lesson:
    """Scale the colours by the scores of the whole scene and of the marks, not by the view."""
    score = model_scorer(model)
    ground = some.patches.scores(score, thinned(np.arange(len(some.pixels)), SKETCH_PIXELS))
    floors = np.median(ground, axis=0)
    tops = np.maximum(np.vstack([ground, marked]).max(axis=0), floors + 1e-6)
    precision = as_fast_as_safe(Stream(scene), some.pixels, score).precision
    return Lesson(model, scene, some.pixels, placed, precision, floors, tops)


def _bags(marked: list[list[Floats]], negative: list[Floats], scene: Floats) -> Bags:
    """Make bags of each class's marks, of the negative ones, and of a sample of the scene."""
    groups = [(bag, number) for number, bags in enumerate(marked) for bag in bags]
    groups += [(bag, NEGATIVE) for bag in negative]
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
