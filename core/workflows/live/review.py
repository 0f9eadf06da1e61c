"""The list of the whole raster: its answer, and the detections that wait for a verdict."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

import numpy as np
import shapely
from rasterio.windows import Window
from shapely import Geometry

from ...data.arrays import Floats
from ...data.estimate import Count, Estimate
from ...data.model import TARGET
from ...data.options import LIKELY, Limit
from ...data.sources import CLASS, REVIEW
from ...io.labels.geometry import to_map
from ...io.maps.detections import Detections
from ...io.maps.score_map import ScoreMap
from ...io.output import scratch_draft
from ...io.raster.regions import Region, in_reading_order, overlaps
from ...io.raster.scene import Scene
from ...progress import Progress, check_cancelled, job, step
from ...solvers.queries import most_instructive
from ...steps.extraction import extract
from ...steps.list_summary import worded
from ...steps.mapping import open_new_map
from .lesson import Lesson
from .workspace import Workspace

BEYOND = 100  # detections that are listed past the likely ones
RESCORED = 300  # the first so many are ranked again at once after a verdict
SINKING = 4  # a detection that loses a sixth of its score is about half as likely


@dataclass(frozen=True, eq=False)
class Suggestion:
    """A detection.

    Args:
        outline, x, y: Its shape and its best pixel's centre, in the raster's CRS.
        name, score: Its class, and that pixel's score.
        confidence: The chance that it is a target, as of the last whole map.
        square: The spectra of that pixel and its neighbours, with NaN for nodata. Only the head
            of a list has them.
        is_in_bag: Whether it lies in a mark, beside the target that the mark stands for.
        is_mark: Whether it is no detection, but a mark that disagrees with the others.
    """

    outline: Geometry
    x: float
    y: float
    name: str
    score: float
    confidence: float
    square: Floats | None = None
    is_in_bag: bool = False
    is_mark: bool = False

    @property
    def is_likely(self) -> bool:
        """Whether the finished list would draw it as likely."""
        return self.confidence >= LIKELY


@dataclass(frozen=True, eq=False)
class Listing:
    """What is known of the targets on a whole raster.

    Args:
        waiting: The detections that have no verdict and are no mark's target, best first.
        confirmed: How many targets the user has marked or confirmed.
        others, missed: How many more there are, and how many of those are not listed as likely.
            They are not known if nothing says what a target looks like.
        is_cover: Whether the detections are only the best patches of some land cover.
    """

    waiting: list[Suggestion]
    confirmed: int
    others: Count | None
    missed: float
    is_cover: bool

    @property
    def likely(self) -> list[Suggestion]:
        return [one for one in self.waiting if one.is_likely]

    @property
    def answer(self) -> str:
        """The words with which the report of the confirmed and the likely ones will open."""
        likely = self.likely
        if self.others is None:
            return f"{self.confirmed:,} confirmed, and {len(likely):,} more that stand out"
        known = sum(one.is_in_bag for one in likely)
        return worded(self.confirmed, known, len(likely) - known, 0, self.missed)

    def settled(self, outlines: Sequence[Geometry], confirmed: int) -> Listing:
        """Drop what lies in some outlines, and count so many more as confirmed, with no new map."""
        peaks = shapely.points(np.reshape([(one.x, one.y) for one in self.waiting], (-1, 2)))
        held = {*shapely.STRtree(peaks).query(np.array(outlines, object), "contains")[1]}
        waiting = [one for at, one in enumerate(self.waiting) if at not in held]
        return replace(self, waiting=waiting, confirmed=max(self.confirmed + confirmed, 0))


@job
def rank(
    workspace: Workspace,
    lesson: Lesson,
    area: Geometry | None = None,
    *,
    progress: Progress | None = None,
) -> Listing:
    """Map the whole raster, and list its best detections, or those in an area of interest."""
    with ExitStack() as stack:
        stream = stack.enter_context(lesson.stream(workspace, keeps=False))
        draft = stack.enter_context(scratch_draft("map.tif"))
        with step(0.8):
            exact = replace(stream, region=workspace.region(area), precision=np.float64)
            surface = stack.enter_context(open_new_map(exact, lesson.model, lesson.pixels, draft))
        with step(0.15):
            limit, placed, empty = Limit(keep="likely"), lesson.placed, lesson.doubtful
            found = extract([surface], limit, placed, empty=empty, beyond=BEYOND)
            waiting = _waiting(found, lesson)
            likely = sum(one.is_likely for one in waiting)
            waiting[likely:likely] = _doubted(lesson, waiting, surface)
        with stream.scene.caching():
            for at in in_reading_order(np.array([one.outline for one in waiting[:RESCORED]])):
                waiting[at] = replace(waiting[at], square=_square(stream.scene, waiting[at]))
    new = np.array([one.confidence for one in waiting if one.is_likely and not one.is_in_bag])
    estimate = Estimate.of(found.usual.count, found.usual.confirmed, new)
    others = estimate.count if found.has_exemplars else None
    return Listing(waiting, estimate.confirmed, others, estimate.missed, found.is_cover)


def _waiting(found: Detections, lesson: Lesson) -> list[Suggestion]:
    listed = found.listed[found.listed[REVIEW].isna()]
    names = listed[CLASS] if lesson.model.has_classes else [TARGET] * len(listed)
    return [
        Suggestion(
            one.geometry, one.x, one.y, name, one.score, one.confidence, None, one.in_bag == 1
        )
        for one, name in zip(listed.itertuples(), names)
    ]


def _doubted(lesson: Lesson, waiting: list[Suggestion], surface: ScoreMap) -> list[Suggestion]:
    """Ask about each doubtful mark, unless a detection in it will be asked about."""
    if (placed := lesson.placed) is None:
        return []
    asked = []
    for (name, shape), number in zip(placed.positive.items(), placed.classes):
        if name in lesson.doubtful and (best := surface.best_pixel(Region([shape]))) is not None:
            (outline,) = to_map(np.array([shape]), surface.scene)
            x, y = surface.scene.grid.to_map(np.add(best[::-1], 0.5)).tolist()
            score = float(surface.values_at(surface.places_of(best[:1], best[1:]))[0])
            if not overlaps([one.outline for one in waiting], [outline]).any():
                asked.append(
                    Suggestion(outline, x, y, placed.names[number], score, 0, is_mark=True)
                )
    return asked


def _square(scene: Scene, one: Suggestion) -> Floats:
    check_cancelled()
    column, row = scene.grid.from_map(np.array([one.x, one.y])).astype(int).tolist()
    square = scene.read_image(Window(column - 1, row - 1, 3, 3))
    square[np.isnan(square).any(axis=-1)] = np.nan
    return square


def rescored(listing: Listing, lesson: Lesson) -> Listing:
    """Score the head of a list by a newer lesson, without reading the raster.

    It stays in the order of its confidence, but those that are like a rejected one sink.
    """
    head, squares, rest = _head(listing.waiting)
    if not head:
        return listing
    scores = lesson.scores(squares)
    unlowered = replace(lesson, model=replace(lesson.model, rejected=None)).scores(squares)
    kept = np.clip(scores.max(axis=1) / np.maximum(unlowered.max(axis=1), 1e-9), 0, 1)
    merits = np.array([one.confidence for one in head]) * kept**SINKING
    head = [
        replace(head[at], name=lesson.names[scores[at].argmax()], score=float(scores[at].max()))
        for at in np.argsort(-merits, kind="stable")
    ]
    return replace(listing, waiting=head + rest)


def by_instruction(candidates: Sequence[Suggestion], lesson: Lesson) -> list[Suggestion]:
    """Order the head of a list by how much a verdict on each would teach."""
    head, squares, rest = _head(candidates)
    if not head:
        return rest
    model = lesson.model
    known = [one.all_spectra for one in model.detectors.values()]
    if model.rejected is not None:
        known.append(model.rejected)
    pixels, whiten = squares[:, 1, 1], model.background.whiten
    return [head[at] for at in most_instructive(whiten(pixels), whiten(np.vstack(known)))] + rest


def _head(candidates: Sequence[Suggestion]) -> tuple[list[Suggestion], Floats, list[Suggestion]]:
    """Return those whose pixels were read, their squares, and the others."""
    head = [one for one in candidates if one.square is not None]
    rest = [one for one in candidates if one.square is None]
    return head, np.array([one.square for one in head]), rest
