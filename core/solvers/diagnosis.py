"""Which labels the other bags bear out, by how each scores under a model learned without it."""

import math
from collections.abc import Callable

import numpy as np

from ..data.arrays import Floats, Indices, Scorer, in_steps
from ..data.diagnosis import Diagnosis
from ..data.stack import Stack
from ..progress import Progress
from .folds import Folds
from .patches import cut_patches

MIN_PATCHES = 25
MAX_PATCH_PIXELS = 12_000
TAIL_SHARE = 0.2
# A bag is flagged only if both its chance and its lead, beside the positive bags', belie its label.
EMPTY_CHANCE, EMPTY_LEAD = 0.1, 0.4
TARGET_CHANCE, TARGET_LEAD = 0.2, 0.5
LEAST_CHANCE = 1e-4
MAX_WITNESSES = 12


def diagnose(
    folds: Folds, scorer_without: Callable[[int, Progress], Scorer], progress: Progress
) -> Diagnosis:
    """Score each bag as its best pixel, and compare it with patches of background.

    The scene's patches may hold targets and the negatives' may lack clutter, so both have a say.
    """
    bags, count = folds.bags, len(folds.bags.positive)
    sizes = np.concatenate([bags.stack.sizes, bags.negative_sizes])
    usual_size = int(np.median(bags.stack.sizes))
    references = [_patches(bags.scene, bags.scene_places, usual_size)]
    if not bags.is_whole_scene:
        references.append(_patches(bags.negative, bags.negative_places, usual_size))
    held_out, chances, leads = np.full((3, len(sizes)), np.nan)
    for fold, step in enumerate(progress.split(len(folds))):
        score = scorer_without(fold, step.part(0, 0.7))
        positive, negative = bags.stack.per_row(folds.positive == fold), folds.negative == fold
        pixels = np.concatenate([bags.positive_pixels[positive], bags.negative[negative]])
        owners = np.r_[bags.positive_owners[positive], count + bags.negative_owners[negative]]
        np.fmax.at(held_out, owners, score_all(score, pixels, step.part(0.7, 0.8)))
        here, each = np.unique(owners), []
        for patches, part in zip(references, step.split(len(references), 0.8), strict=True):
            usual = patches.maxima(score_all(score, patches.rows, part))
            each.append(chance_of(held_out[here], sizes[here] / patches.sizes.mean(), usual))
            leads[here] = held_out[here] - np.median(usual)
        chances[here] = np.prod(each, axis=0) ** (1 / len(each))
    return conclude(held_out, chances, leads, count)


def score_all(score: Scorer, pixels: Floats, progress: Progress) -> Floats:
    return in_steps(lambda some: score(some, progress.part(0, 0)), pixels, progress)


def chance_of(scores: Floats, areas: Floats, usual: Floats) -> Floats:
    """Return how often the best of `areas` patches reaches a score, given some `usual` patches'.

    Their highest fifth is smoothed to an exponential tail, which reaches beyond the best of them.
    """
    usual = np.sort(usual)
    edge = np.quantile(usual, 1 - TAIL_SHARE)
    scale = max(float(np.mean(usual[usual >= edge] - edge)), 1e-30)
    counted = 1 - np.searchsorted(usual, scores) / (len(usual) + 1)
    smoothed = TAIL_SHARE * np.exp(-np.maximum(scores - edge, 0) / scale)
    once = np.minimum(np.where(scores > edge, np.minimum(smoothed, counted), counted), 1 - 1e-12)
    return -np.expm1(np.maximum(areas, 1) * np.log1p(-once))


def conclude(held_out: Floats, chances: Floats, leads: Floats, positives: int) -> Diagnosis:
    """Flag the bags, of which the first `positives` are positive, and sum up their evidence.

    A bag's lead is how far it scores above the median patch.
    """
    is_positive = np.arange(len(chances)) < positives
    judged = is_positive & ~np.isnan(chances)
    if not judged.any():
        return Diagnosis(held_out, chances, np.zeros(len(chances), bool), None)
    strong = max(np.quantile(leads[judged], 0.75), 0)
    looks_empty = (chances > EMPTY_CHANCE) & (leads < EMPTY_LEAD * strong)
    holds_target = (chances < TARGET_CHANCE) & (leads > TARGET_LEAD * strong)
    suspect = np.where(is_positive, looks_empty, holds_target)
    return Diagnosis(held_out, chances, suspect, _luck(chances[judged]))


def _luck(chances: Floats) -> float:
    """Fisher's combination, with two bags as one witness, since each vouches for the other.

    The witnesses are limited, or among hundreds of bags the slightest bias would be evidence.
    """
    from scipy.special import gammaincc

    witnesses = min(len(chances), MAX_WITNESSES) / 2
    surprise = -np.log(np.maximum(chances, LEAST_CHANCE)).mean()
    return float(gammaincc(witnesses, witnesses * surprise))


def _patches(pixels: Floats, places: Indices, size: int) -> Stack:
    largest = min(len(pixels), MAX_PATCH_PIXELS) // MIN_PATCHES
    patches = cut_patches(places, max(min(size, largest), 1))
    stride = math.ceil(len(pixels) / MAX_PATCH_PIXELS)
    return Stack.of([pixels[patch] for patch in patches[::stride]])
