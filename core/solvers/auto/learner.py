"""The whole method: two views of the background, the materials, and a cleaner background."""

from dataclasses import replace

import numpy as np

from ...data.arrays import Floats, in_steps, shapes_differ
from ...data.background import Background
from ...data.bags import NONE, UNLABELLED, Bags, rows_for
from ...data.blend import Blend, View
from ...data.options import LearnOptions
from ...data.signature import Fit
from ...progress import Progress, check_cancelled
from .materials import find_materials
from .scoring import blend_scorer

MIN_NEGATIVES, MIN_NEGATIVES_PER_BAND = 50, 2
MAX_PURGED_SHARE = 0.02
LIKE_A_TARGET = 0.35


def learn_auto(
    bags: Bags, background: Background, options: LearnOptions, progress: Progress
) -> Fit:
    """Learn a blend from `bags`, seeded by `options`. Its own views replace the `background`."""
    placed = _with_own_negatives(bags)
    views = _views(placed.scene, placed.negative)
    materials, diagnosis = find_materials(placed, views, options.seed, progress.part(0.03, 0.95))
    blend = _purge(Blend(views, materials), placed)
    return Fit(blend, diagnosis=diagnosis)


def _with_own_negatives(bags: Bags) -> Bags:
    """Part the labelled negatives from the scene. With it as the other view, fewer are enough."""
    own = bags.is_labelled
    if own.sum() < max(MIN_NEGATIVES, MIN_NEGATIVES_PER_BAND * bags.negative.shape[1]):
        return bags
    if own.all():
        return bags
    rows, table = bags.negative_rows, bags.table[bags.negative_rows]
    scene = bags.negative, rows_for(UNLABELLED, NONE, bags.places[rows])
    parts = [(bags.positive_pixels, bags.table[: rows.start]), (bags.negative[own], table[own])]
    return Bags.join([*parts, scene], bags.feature_names)


def _views(scene: Floats, negative: Floats) -> tuple[View, ...]:
    """The scene misses no clutter, and the negatives hold no target however common it is.

    Shapes that never differ, as in shades of grey, get no view.
    """
    check_cancelled()
    spectra = View.of(False, scene)
    check_cancelled()
    if not shapes_differ(negative):
        return (spectra,)
    return spectra, View.of(True, negative)


def _purge(blend: Blend, bags: Bags) -> Blend:
    """Leave likely targets out of the scene's statistics, where they would mute their like."""
    score = blend_scorer(blend)
    scene = in_steps(score, bags.scene)
    tops = bags.stack.maxima(in_steps(score, bags.positive_pixels))
    bar = max(LIKE_A_TARGET * np.median(tops), np.quantile(scene, 1 - MAX_PURGED_SHARE))
    clean = bags.scene[scene <= bar]
    if not np.ptp(clean, axis=0).any():
        return blend
    views = _views(clean, clean if bags.is_whole_scene else bags.negative)
    return replace(blend, views=views) if len(views) == len(blend.views) else blend
