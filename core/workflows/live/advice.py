"""What to tell the user about the marks: whether they agree, and whether they suit the job."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ... import log
from ...data.arrays import thinned
from ...data.sources import ReviewedFeature
from ...io.raster.regions import overlaps
from ...solvers.cover.detector import number_scorer
from ...steps.class_mapping import covers_of
from ...steps.learning import Learning
from .lesson import Lesson
from .workspace import SKETCH_PIXELS

SPECKS = 0.02  # of the scene; a class map that fills less is one of things to count
LEAST_MARKS = 3  # that can be said to agree; any two pixels may be alike


def advised(lesson: Lesson, learned: Learning) -> Lesson:
    """Add to a lesson what its learning showed of the marks."""
    return _of_cover(lesson) if lesson.of_cover else _of_targets(lesson, learned)


def _of_targets(lesson: Lesson, learned: Learning) -> Lesson:
    if 2 * len(learned.common) >= len(lesson.names):
        advice = (
            "The marks look like land cover: much of the raster is like them. If you mean a small "
            "target, mark the thing itself, and its look-alikes as 'not here'."
        )
        return replace(lesson, advice=advice, suits_other_job=True)
    doubtful, checks = _doubtful(lesson, learned), learned.diagnoses
    if learned.common:
        advice = f"The marks of {log.list_some(learned.common)} look like plain ground."
    elif doubtful:
        some = "1 mark disagrees" if len(doubtful) == 1 else f"{len(doubtful)} marks disagree"
        advice = f"{some} with the rest (red triangle). Right-click it, or confirm it in Review."
    elif any(one.has_rival for one in checks):
        advice = "The marks share two things. Mark the one that you do not want as 'not here'."
    elif np.bincount(learned.data.bags.positive_classes).min() < LEAST_MARKS:
        advice = "Mark three or more of each target, on different ground, or confirm some."
    elif all(one.has_evidence for one in checks):
        advice = "The marks agree on a target. More marks or verdicts improve the list."
    else:
        advice = "The marks do not yet prove a common target. Add some on different ground."
    return replace(lesson, advice=advice, doubtful=tuple(doubtful))


def _doubtful(lesson: Lesson, learned: Learning) -> list[object]:
    """Name this raster's marks that look empty, unless the user has confirmed a target in them."""
    if lesson.placed is None:
        return []
    bags = lesson.placed.positive
    is_verdict = np.array([isinstance(name, ReviewedFeature) for name in bags.index], bool)
    marks, empty = bags[~is_verdict], learned.empty
    return [name for name in marks.index[~overlaps(marks, bags[is_verdict])] if name in empty]


def _of_cover(lesson: Lesson) -> Lesson:
    """No lasso is flagged: a class varies, so one that is unlike its others may well be right."""
    covers, outlook = covers_of(lesson.model), lesson.outlook
    numbers = number_scorer(covers, False).alone(thinned(lesson.pixels, SKETCH_PIXELS))
    if all(one.is_thing for one in covers) or np.mean(numbers > 0) < SPECKS:
        advice = "The marks look like small targets, which a list would count."
        return replace(lesson, advice=advice, suits_other_job=True)
    if len(covers) == 1:
        advice = "Add a class for each other kind of ground, or it may be taken for this one."
    elif outlook and outlook.neediest:
        advice = f"'{outlook.neediest}' most needs another lasso, far from its others."
    else:
        advice = "Each class is found in lassos that were held out. Go on to Finish."
    return replace(lesson, advice=advice)
