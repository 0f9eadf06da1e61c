"""One material for all the positive bags, or several where they share nothing with each other."""

from dataclasses import replace

import numpy as np

from ...data.arrays import Flags, Scorer, in_steps, unit_length
from ...data.bags import Bags, Diagnosis
from ...data.blend import Blend, Material, View
from ...progress import Progress
from ..diagnosis import Folds, diagnose
from .election import Election
from .scoring import blend_scorer, damp

MAX_MATERIALS = 3
EXPLAINED = 0.5
MAX_LIKENESS = 0.3

Found = tuple[tuple[Material, ...], Diagnosis]


def find_materials(
    bags: Bags,
    views: tuple[View, ...],
    seed: int,
    progress: Progress,
    most: int = MAX_MATERIALS,
) -> Found:
    """Part the `bags` if those that a material explains, and the rest, each share a target.

    It finds at `most` so many materials in the `views`, and deals folds from the `seed`.
    """
    may_part = most > 1 and len(bags.positive) >= 4
    whole = _elect(bags, views, seed, progress.part(0, 0.6 if may_part else 1))
    if not may_part:
        return whole
    explained = _explained(whole[0][0], bags, views)
    if min(explained.sum(), (~explained).sum()) < 2:
        return whole
    rest = find_materials(bags.only(~explained), views, seed, progress.part(0.62, 0.8), most - 1)
    if not rest[1].has_evidence:
        return whole
    is_rest = ~explained
    explained[is_rest] = rest[1].suspect[: is_rest.sum()]  # these may suit the first after all
    first = _elect(bags.only(explained), views, seed, progress.part(0.8, 1))
    pair = unit_length(views[0].whiten(np.array([first[0][0].spectra[0], rest[0][0].spectra[0]])))
    if not first[1].has_evidence or pair[0] @ pair[1] > MAX_LIKENESS:
        return whole
    return first[0] + rest[0], _join(first[1], rest[1], explained, is_rest)


def _elect(bags: Bags, views: tuple[View, ...], seed: int, progress: Progress) -> Found:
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


def _explained(material: Material, bags: Bags, views: tuple[View, ...]) -> Flags:
    """Flag the bags that hold something like the commonest variant, or else the main spectrum."""
    expert = max(material.experts, key=lambda one: one.weight)
    view = views[expert.view]
    spectra = expert.spectra[1:] if len(expert.spectra) > 1 else expert.spectra
    directions = unit_length(view.background.whiten(spectra))
    scores = in_steps(lambda some: damp(view.whiten(some)) @ directions.T, bags.positive_pixels)
    tops = max(bags.stack.maxima(scores.T), key=np.sum)
    return tops >= EXPLAINED * np.quantile(tops, 0.75)


def _join(first: Diagnosis, rest: Diagnosis, is_first: Flags, is_rest: Flags) -> Diagnosis:
    """Judge each bag by the likelier of the materials that it was tried with."""
    negatives = np.ones(len(first.chances) - is_first.sum(), bool)
    tried = np.array([np.r_[is_first, negatives], np.r_[is_rest, negatives]])
    values = np.full((3, *tried.shape), np.nan)
    values[:, tried] = np.hstack(
        [[one.held_out, one.chances, one.suspect] for one in (first, rest)]
    )
    likelier = np.nan_to_num(values[1], nan=2).argmin(axis=0)
    held_out, chances, suspect = values[:, likelier, np.arange(tried.shape[1])]
    return Diagnosis(held_out, chances, suspect == 1, max(first.luck or 0, rest.luck or 0))
