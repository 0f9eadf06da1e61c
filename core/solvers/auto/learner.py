"""The whole method: two views of the background, the materials, and a cleaner background."""

from dataclasses import replace

import numpy as np

from ...data.arrays import Floats, shapes_differ
from ...data.background import Background
from ...data.bags import Bags, PlacedBags
from ...data.blend import Blend, View
from ...data.options import LearnOptions
from ...data.signature import Fit, Signature
from ...progress import Progress
from ..diagnosis import score_all
from .materials import find_materials
from .scoring import blend_scorer

MIN_NEGATIVES, MIN_NEGATIVES_PER_BAND = 50, 2
MAX_PURGED_SHARE = 0.02
LIKE_A_TARGET = 0.35


def learn_auto(
    bags: Bags, background: Background, options: LearnOptions, progress: Progress
) -> Fit:
    placed = _with_own_negatives(PlacedBags.of(bags))
    views = _views(placed.scene, placed.negative, progress.part(0, 0.03))
    materials, diagnosis = find_materials(placed, views, options.seed, progress.part(0.03, 0.95))
    blend = _purge(Blend(views, materials), placed, progress.part(0.95, 1))
    signature = Signature(materials[0].spectra[0], "spectrum")
    return Fit(signature, blend=blend, diagnosis=diagnosis)


def _with_own_negatives(bags: PlacedBags) -> PlacedBags:
    """Part the labelled negatives from the scene. With it as the other view, fewer are enough."""
    own = bags.is_labelled
    if own.sum() < max(MIN_NEGATIVES, MIN_NEGATIVES_PER_BAND * bags.negative.shape[1]):
        return bags
    return replace(
        bags,
        negative=bags.negative[own],
        is_whole_scene=False,
        negative_owners=bags.negative_owners[own],
        negative_places=bags.negative_places[own],
    )


def _views(scene: Floats, negative: Floats, progress: Progress) -> tuple[View, ...]:
    """The scene misses no clutter, and the negatives hold no target however common it is.

    Shapes that never differ, as in shades of grey, get no view.
    """
    progress.report(0)
    spectra = View.of(False, scene)
    progress.report(0.5)
    if not shapes_differ(negative):
        return (spectra,)
    return spectra, View.of(True, negative)


def _purge(blend: Blend, bags: PlacedBags, progress: Progress) -> Blend:
    """Leave likely targets out of the scene's statistics, where they would mute their like."""
    score = blend_scorer(blend)
    scene = score_all(score, bags.scene, progress.part(0, 0.4))
    tops = bags.stack.maxima(score_all(score, bags.positive_pixels, progress.part(0.4, 0.7)))
    bar = max(LIKE_A_TARGET * np.median(tops), np.quantile(scene, 1 - MAX_PURGED_SHARE))
    clean = bags.scene[scene <= bar]
    if not np.ptp(clean, axis=0).any():
        return blend
    views = _views(clean, clean if bags.is_whole_scene else bags.negative, progress.part(0.7, 1))
    return replace(blend, views=views) if len(views) == len(blend.views) else blend
