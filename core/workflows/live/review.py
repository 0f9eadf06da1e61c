"""The detections that wait for a verdict, and the order in which to ask for them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from rasterio.windows import Window
from shapely import Geometry

from ...data.arrays import Floats, neighbour_means
from ...data.options import LIKELY, Limit
from ...data.sources import CLASS
from ...io.maps.score_map import open_scores
from ...io.maps.stream import Stream
from ...io.output import scratch_draft
from ...io.raster.regions import in_reading_order
from ...io.raster.scene import Scene
from ...progress import NO_PROGRESS, Progress, check_cancelled, job
from ...solvers.queries import most_instructive
from ..extract import extract
from ..map import map_scene
from .workspace import Lesson, Workspace

LISTED = 100


@dataclass(frozen=True, eq=False)
class Candidate:
    """A detection.

    Args:
        outline, x, y: Its shape and its best pixel's centre, in the raster's CRS.
        name, score: Its class, and that pixel's score.
        confidence: The chance that it is no false alarm, as of the last whole map.
        pixel, around: That pixel's spectrum, and the mean of its neighbours.
    """

    outline: Geometry
    x: float
    y: float
    name: str
    score: float
    confidence: float
    pixel: Floats
    around: Floats

    @property
    def is_likely(self) -> bool:
        """Whether the finished list would draw it as likely."""
        return self.confidence >= LIKELY


@job
def rank(
    workspace: Workspace, lesson: Lesson, *, progress: Progress = NO_PROGRESS
) -> list[Candidate]:
    """Map the whole raster of a `workspace` by a `lesson`, and list its best detections."""
    with workspace.opened(keeps=False) as scene, scratch_draft("map.tif") as draft:
        sample, detectors = workspace.sample.pixels, lesson.detectors
        map_scene(Stream(scene), detectors, sample, draft, progress.part(0, 0.8))
        with open_scores(draft.path, progress.part(0.8, 0.85)) as surface:
            limit = Limit(top_n=LISTED + len(lesson.placed.positive))
            found = extract([surface], limit, lesson.placed, progress.part(0.85, 0.95))
        with scene.caching():
            spectra = {
                at: _spectra(scene, found.peaks[at]) for at in in_reading_order(found.outlines)
            }
    names = found.table.get(CLASS, [*detectors] * len(found.table))
    return [
        Candidate(row.geometry, row.x, row.y, name, row.score, row.confidence, *spectra[at])
        for at, (row, name) in enumerate(zip(found.table.itertuples(), names))
    ]


def _spectra(scene: Scene, peak: Floats) -> tuple[Floats, Floats]:
    check_cancelled()
    column, row = peak.astype(int).tolist()
    window = Window(column - 1, row - 1, 3, 3).intersection(scene.grid.window)
    values, at = scene.read(window), (row - window.row_off, column - window.col_off)
    return values[at], neighbour_means(values)[at]


def rescored(candidates: Sequence[Candidate], lesson: Lesson) -> list[Candidate]:
    """Rank some `candidates` again by a newer `lesson`, without reading the raster."""
    if not candidates:
        return []
    pixels, around = np.array([(one.pixel, one.around) for one in candidates]).swapaxes(0, 1)
    names = [*lesson.detectors]
    scored = [
        replace(one, name=names[scores.argmax()], score=float(scores.max()))
        for one, scores in zip(candidates, lesson.scores(pixels, around))
    ]
    return sorted(scored, key=lambda one: -one.score)


def by_instruction(candidates: Sequence[Candidate], lesson: Lesson) -> list[Candidate]:
    """Order ranked `candidates` by how much a verdict on each would add to a `lesson`."""
    if not candidates:
        return []
    detectors = [*lesson.detectors.values()]
    known = [spectra for one in detectors for spectra in one.materials]
    known += [] if detectors[0].rejected is None else [detectors[0].rejected]
    pixels, whiten = np.array([one.pixel for one in candidates]), detectors[0].background.whiten
    return [candidates[at] for at in most_instructive(whiten(pixels), whiten(np.vstack(known)))]
