"""The whole method: try every candidate, blend them, and look again in bags left unexplained."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from ...data.arrays import Flags, Floats, Indices, in_steps, unit_length
from ...data.bags import Bags, ClassBags, Diagnosis
from ...data.blas import times
from ...data.detector import Fit
from ...data.options import LearnOptions
from ...data.space import Space
from ...progress import advance, step
from ..diagnosis import Folds, diagnose
from .bank import WAYS, blended
from .ensemble import Ensemble
from .evidence import try_all
from .experts import Material
from .judge import shipped_judge
from .picks import GUESSES
from .scoring import Committee, bounded
from .views import MAX_BAGS, make_examples, make_kernel, scene_rows, spread
from .votes import ALIKE, UNLIKE, Votes

MAX_MATERIALS, FOLDS = 3, 6
UNEXPLAINED_CHANCE = 0.05  # a bag is unexplained if background of its size scores as high so often
SURE = 0.9  # the confidence that a further material needs, as one more chance to be fooled
# Up to this share of the scene is taken for undiscovered targets, if over this share as high as
# the bags' best pixels. Left in its statistics, they would mute their like.
MAX_PURGED_SHARE, LIKE_A_TARGET = 0.02, 0.5
MANY_VALUES = 10**7  # in the positive bags


@dataclass(frozen=True, eq=False)
class _Finding:
    """`unseen` has for each positive bag the materials as they were learned without it."""

    materials: tuple[Material, ...]
    diagnosis: Diagnosis
    unseen: list[tuple[Material, ...] | None]


def learn_auto(classes: ClassBags, options: LearnOptions) -> list[Fit]:
    """Learn all the classes in one space, so that a map whitens each pixel only once."""
    return _ensembles(classes.bags, classes, options.seed)


def learn_ensemble(bags: Bags, seed: int) -> tuple[Ensemble, Diagnosis]:
    """Learn one class, and check its bags."""
    (fit,) = _ensembles(bags, [bags], seed)
    return cast(Ensemble, fit.detector), cast(Diagnosis, fit.diagnosis)


def _ensembles(bags: Bags, classes: Iterable[Bags], seed: int) -> list[Fit]:
    advance(0)
    rows = scene_rows(bags)
    space = Space.estimate(bags.pixels[rows], bags.around(rows))
    empty = Ensemble(space, make_kernel(bags, space, np.random.default_rng(seed)), ())
    count = int(bags.positive_classes.max()) + 1
    found = []
    for own in classes:
        with step(1 / count):
            found.append(_materials(own, empty, seed, MAX_MATERIALS))
    space = _purged([replace(empty, materials=one.materials) for one in found], bags, rows)
    fits = []
    for one in found:
        by_fold = {own: Ensemble(space, empty.kernel, own) for own in one.unseen if own}
        unseen = tuple(by_fold[own] if own else None for own in one.unseen)
        whole = Ensemble(space, empty.kernel, one.materials)
        fits.append(Fit(whole, diagnosis=one.diagnosis, unseen=unseen))
    return fits


def _materials(bags: Bags, empty: Ensemble, seed: int, most: int) -> _Finding:
    """Learn one material. If some bags then hold something else, learn the two groups apart."""
    with step(0.5):
        whole = _material(bags, empty, seed)
    count, diagnosis = len(bags.positive), whole.diagnosis
    if count < 3 or not diagnosis.has_evidence:
        return whole
    cosines = _likeness(bags, replace(empty, materials=whole.materials))
    likeness = np.sort(cosines)[-2]
    is_unlike = cosines < UNLIKE * likeness
    is_alike = (cosines >= UNLIKE * likeness) & (likeness > ALIKE)
    if whole.materials[0].fills_its_bags:
        is_unlike = is_alike = np.zeros(count, bool)  # land cover has no telling pixel
    left = is_unlike | ((diagnosis.chances[:count] > UNEXPLAINED_CHANCE) & ~is_alike)
    if most > 1 and 2 <= left.sum() <= count - 2:
        with step(0.25):
            rest = _materials(bags.only(left), empty, seed, most - 1)
        if _is_sure(rest):
            with step(0.25):
                first = _material(bags.only(~left), empty, seed)
            if _is_sure(first):
                return _joined(first, rest, left)
    diagnosis.suspect[:count] |= is_unlike & (likeness > ALIKE)
    return whole


def _is_sure(found: _Finding) -> bool:
    return found.diagnosis.has_evidence and found.materials[0].confidence >= SURE


def _likeness(bags: Bags, ensemble: Ensemble) -> Floats:
    """Return the cosine of each bag's best pixel with the commonest kind of them."""
    best = bags.pixels[likeliest_rows(ensemble, bags)]
    picks = unit_length(ensemble.space.background.whiten(best))
    likeness = np.maximum(times(picks, spread(picks, MAX_BAGS).T), 0)
    return picks @ spread(picks, MAX_BAGS)[(likeness**2).sum(axis=0).argmax()]


def likeliest_rows(ensemble: Ensemble, bags: Bags) -> Indices:
    """Return the row that an ensemble scores highest in each positive bag."""
    heights = heights_of([ensemble], bags, np.arange(len(bags.positive_pixels)))[:, 0]
    return bags.stack.best_rows(heights)


def heights_of(ensembles: list[Ensemble], bags: Bags, rows: Indices) -> Floats:
    """Score some rows of the bags, in a column for each ensemble."""
    classes = [[material.experts for material in one.materials] for one in ensembles]
    return _heights(Committee(ensembles[0].space, ensembles[0].kernel, classes), bags, rows)


def _heights(committee: Committee, bags: Bags, rows: Indices) -> Floats:
    """Very many pixels are scored in single precision, as a large map is."""
    is_large = bags.positive_pixels.size > MANY_VALUES and np.abs(bags.pixels[0]).max() < 1e9
    kind = np.float32 if is_large else float

    def heights(some: Indices) -> Floats:
        return committee.apart(bags.pixels[some].astype(kind), bags.around(some).astype(kind))

    return in_steps(heights, rows)


def _purged(ensembles: list[Ensemble], bags: Bags, rows: Indices) -> Space:
    """Measure the scene again without the likely targets of any class."""
    heights = heights_of(ensembles, bags, rows)
    tops = bags.stack.maxima(heights_of(ensembles, bags, np.arange(len(bags.positive_pixels))).T)
    usual = np.array([np.median(own[bags.positive_classes == k]) for k, own in enumerate(tops)])
    rare = np.quantile(heights, 1 - MAX_PURGED_SHARE / np.sqrt(len(ensembles)), axis=0)
    clean = rows[(heights <= np.maximum(LIKE_A_TARGET * usual, rare)).all(axis=1)]
    if len(clean) == len(rows) or not np.ptp(bags.pixels[clean], axis=0).any():
        return ensembles[0].space
    return Space.estimate(bags.pixels[clean], bags.around(clean))


def _material(bags: Bags, empty: Ensemble, seed: int) -> _Finding:
    from scipy.special import softmax

    space, kernel = empty.space, empty.kernel
    folds, judge = Folds.deal(bags, seed, FOLDS), shipped_judge()
    examples = make_examples(folds, space, kernel)
    with step(0.8):
        trials = try_all(examples)
    is_possible = np.tile(
        [bags.has_neighbours or way.view == "pixel" for way in WAYS], len(GUESSES)
    )
    weights = softmax(np.where(is_possible, judge.ratings(trials.evidence), -np.inf))
    fits = range(len(folds) + 1)
    *unseen, experts = (blended(examples, trials.filters, trials.levels, weights, k) for k in fits)

    def held_out(rows: Indices) -> Iterator[Floats]:
        yield from bounded(
            _heights(Committee(space, kernel, [[blend] for blend in unseen]), bags, rows).T
        )

    confidence = judge.confidence(trials.evidence, weights)
    shares = weights.reshape(len(GUESSES), len(WAYS)).sum(axis=1)
    picks = trials.guesses[:, -1]  # by each guess, from all the bags
    votes = Votes(examples, shares @ (picks / picks.sum(axis=1, keepdims=True)))
    diagnosis = replace(
        diagnose(folds, held_out),
        is_convincing=bool(confidence >= judge.bar),
        has_rival=votes.has_rival(),
    )
    guesses = dict(zip(GUESSES, shares.tolist()))
    material = Material(experts, votes.spectrum()[None], guesses, confidence)
    by_fold = [(replace(material, experts=blend),) for blend in unseen]
    each = [by_fold[fold] if fold >= 0 else None for fold in folds.positive]
    return _Finding((material,), diagnosis, each)


def _joined(first: _Finding, second: _Finding, is_second: Flags) -> _Finding:
    """Put two groups of bags back in order."""
    ones = (own and own + second.materials for own in first.unseen)
    others = (own and first.materials + own for own in second.unseen)
    unseen = [next(others if flag else ones) for flag in is_second]
    diagnosis = _joined_diagnosis(first.diagnosis, second.diagnosis, is_second)
    return _Finding(first.materials + second.materials, diagnosis, unseen)


def _joined_diagnosis(first: Diagnosis, second: Diagnosis, is_second: Flags) -> Diagnosis:
    """A negative bag goes by the likelier material."""
    in_first, in_second = np.sum(~is_second), np.sum(is_second)
    is_likelier = second.chances[in_second:] < first.chances[in_first:]

    def merged(ones: np.ndarray, others: np.ndarray) -> np.ndarray:
        positive = np.empty(len(is_second), ones.dtype)
        positive[~is_second], positive[is_second] = ones[:in_first], others[:in_second]
        return np.r_[positive, np.where(is_likelier, others[in_second:], ones[in_first:])]

    return replace(
        first,
        held_out=merged(first.held_out, second.held_out),
        chances=merged(first.chances, second.chances),
        suspect=merged(first.suspect, second.suspect),
        has_rival=first.has_rival or second.has_rival,
    )
