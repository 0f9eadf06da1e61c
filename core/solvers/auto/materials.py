"""One material for all the positive bags, or several where they share nothing with each other."""

from dataclasses import replace

import numpy as np

from ...data.arrays import Flags, Floats, Scorer, in_steps, unit_length
from ...data.bags import PlacedBags
from ...data.blend import Blend, Material, View
from ...data.diagnosis import Diagnosis
from ...progress import Progress
from ..diagnosis import diagnose
from ..folds import Folds
from .election import Election
from .scoring import blend_scorer, damp

MAX_MATERIALS = 3
EXPLAINED = 0.5
MAX_LIKENESS = 0.3

Found = tuple[tuple[Material, ...], Diagnosis]


def find_materials(
    bags: PlacedBags,
    views: tuple[View, ...],
    seed: int,
    progress: Progress,
    most: int = MAX_MATERIALS,
) -> Found:
    """Part the bags if those that a material explains, and the rest, each share a target."""
    may_part = most > 1 and len(bags.positive) >= 4
    whole = _elect(bags, views, seed, progress.part(0, 0.6 if may_part else 1))
    if not may_part:
        return whole
    explained = _explained(whole[0][0], bags, views, progress.part(0.6, 0.62))
    if min(explained.sum(), (~explained).sum()) < 2:
        return whole
    rest = find_materials(bags.only(~explained), views, seed, progress.part(0.62, 0.8), most - 1)
    if not rest[1].has_evidence:
        return whole
    first = _elect(bags.only(explained), views, seed, progress.part(0.8, 1))
    pair = unit_length(views[0].whiten(np.array([first[0][0].spectra[0], rest[0][0].spectra[0]])))
    if not first[1].has_evidence or pair[0] @ pair[1] > MAX_LIKENESS:
        return whole
    return first[0] + rest[0], _join(first[1], rest[1], explained)


def _elect(bags: PlacedBags, views: tuple[View, ...], seed: int, progress: Progress) -> Found:
    folds = Folds.deal(bags, seed)
    election = Election.hold(folds, views, progress.part(0, 0.6))

    def scorer_without(fold: int, step: Progress) -> Scorer:
        step.report(0)
        unseen = views
        if len(views) > 1 and not bags.is_whole_scene:
            unseen = views[0], View.of(True, folds.negatives_left(fold))
        return blend_scorer(Blend(unseen, (election.result_without(fold),)))

    diagnosis = diagnose(folds, scorer_without, progress.part(0.6, 1))
    return (replace(election.result(), luck=diagnosis.luck),), diagnosis


def _explained(
    material: Material, bags: PlacedBags, views: tuple[View, ...], progress: Progress
) -> Flags:
    """Flag the bags that hold something like the commonest variant, or else the main spectrum."""
    expert = max(material.experts, key=lambda one: one.weight)
    view = views[expert.view]
    directions = unit_length(
        view.background.whiten(expert.spectra[1:] if len(expert.spectra) > 1 else expert.spectra)
    )
    scores = in_steps(
        lambda some: damp(view.whiten(some)) @ directions.T, bags.positive_pixels, progress
    )
    tops = max(bags.stack.maxima(scores.T), key=np.sum)
    return tops >= EXPLAINED * np.quantile(tops, 0.75)


def _join(first: Diagnosis, rest: Diagnosis, is_first: Flags) -> Diagnosis:
    """A positive bag is judged by its own material, and a negative one by the likelier."""
    count = int(is_first.sum())
    others = len(is_first) - count
    is_likelier = first.chances[count:] <= rest.chances[others:]
    order = np.argsort(np.argsort(~is_first, kind="stable"))

    def join(ones: Floats | Flags, twos: Floats | Flags) -> np.ndarray:
        positive = np.concatenate([ones[:count], twos[:others]])[order]
        return np.concatenate([positive, np.where(is_likelier, ones[count:], twos[others:])])

    return Diagnosis(
        join(first.held_out, rest.held_out),
        join(first.chances, rest.chances),
        join(first.suspect, rest.suspect),
        first.luck,
    )
