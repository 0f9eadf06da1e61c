"""The detections that wait for a verdict, and the order in which to ask for them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from rasterio.windows import Window
from shapely import Geometry

from ...data.arrays import Floats
from ...data.model import TARGET
from ...data.options import LIKELY, Limit
from ...data.sources import CLASS
from ...io.maps.score_map import open_scores
from ...io.maps.stream import Stream
from ...io.output import scratch_draft
from ...io.raster.regions import in_reading_order
from ...io.raster.scene import Scene
from ...progress import Progress, check_cancelled, job, step
from ...solvers.queries import most_instructive
from ...steps.extraction import extract
from ...steps.mapping import map_scene
from .workspace import Lesson, Workspace

LISTED = 100
SINKING = 4  # a detection that loses a sixth of its score is about half as likely


@dataclass(frozen=True, eq=False)
class Suggestion:
    """A detection.

    Args:
        outline, x, y: Its shape and its best pixel's centre, in the raster's CRS.
        name, score: Its class, and that pixel's score.
        confidence: The chance that it is a target, as of the last whole map.
        square: The spectra of that pixel and its neighbours, with NaN for nodata.
    """

    outline: Geometry
    x: float
    y: float
    name: str
    score: float
    confidence: float
    square: Floats

    @property
    def pixel(self) -> Floats:
        return self.square[1, 1]

    @property
    def is_likely(self) -> bool:
        """Whether the finished list would draw it as likely."""
        return self.confidence >= LIKELY


@job
def rank(
    workspace: Workspace, lesson: Lesson, *, progress: Progress | None = None
) -> list[Suggestion]:
    """Map the whole raster, and list its best detections."""
    with workspace.opened(keeps=False) as scene, scratch_draft("map.tif") as draft:
        with step(0.8):
            map_scene(Stream(scene), lesson.model, workspace.sample.pixels, draft)
        with open_scores(draft.path) as surface:
            limit = Limit(top_n=LISTED + len(lesson.placed.positive))
            with step(0.1):
                found = extract([surface], limit, lesson.placed)
        with scene.caching():
            is_scored = found.listed["score"].notna().to_numpy()
            order = [at for at in in_reading_order(found.outlines) if is_scored[at]]
            squares = {at: _square(scene, found.peaks[at]) for at in order}
    listed = found.listed
    names = listed[CLASS] if lesson.model.has_classes else [TARGET] * len(listed)
    return [
        Suggestion(row.geometry, row.x, row.y, name, row.score, row.confidence, squares[at])
        for at, (row, name) in enumerate(zip(listed.itertuples(), names))
        if at in squares
    ]


def _square(scene: Scene, peak: Floats) -> Floats:
    check_cancelled()
    column, row = peak.astype(int).tolist()
    square = scene.read_image(Window(column - 1, row - 1, 3, 3))
    square[np.isnan(square).any(axis=-1)] = np.nan
    return square


def rescored(candidates: Sequence[Suggestion], lesson: Lesson) -> list[Suggestion]:
    """Score the detections by a newer lesson, without reading the raster.

    They stay in the order of their confidence, but those that are like a rejected one sink.
    """
    if not candidates:
        return []
    squares = np.array([one.square for one in candidates])
    names = [*lesson.model.fits]
    scores = lesson.scores(squares)
    unlowered = replace(lesson, model=replace(lesson.model, rejected=None)).scores(squares)
    kept = np.clip(scores.max(axis=1) / np.maximum(unlowered.max(axis=1), 1e-9), 0, 1)
    merits = np.array([one.confidence for one in candidates]) * kept**SINKING
    return [
        replace(candidates[at], name=names[scores[at].argmax()], score=float(scores[at].max()))
        for at in np.argsort(-merits, kind="stable")
    ]


def by_instruction(candidates: Sequence[Suggestion], lesson: Lesson) -> list[Suggestion]:
    """Order the detections by how much a verdict on each would teach."""
    if not candidates:
        return []
    model = lesson.model
    known = [one.all_spectra for one in model.detectors.values()]
    if model.rejected is not None:
        known.append(model.rejected)
    pixels, whiten = np.array([one.pixel for one in candidates]), model.background.whiten
    return [candidates[at] for at in most_instructive(whiten(pixels), whiten(np.vstack(known)))]
