"""Which labels the other bags bear out, by how each scores under a model learned without it."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from ..data.arrays import Flags, Floats, Indices, shapes_differ
from ..data.bags import Bags, Diagnosis, Stack

MAX_FOLDS = 8
TWINS = 0.5  # bags that overlap more than this are taken to lie on the same target
MIN_PATCHES = 25
MAX_PATCH_PIXELS = 12_000
TAIL_SHARE = 0.2
# A bag is flagged only if both its chance and its lead, beside the positive bags', belie its label.
EMPTY_CHANCE, EMPTY_LEAD = 0.1, 0.4
TARGET_CHANCE, TARGET_LEAD = 0.2, 0.5
LEAST_CHANCE = 1e-4
MAX_WITNESSES = 12


@dataclass(frozen=True, eq=False)
class Folds:
    """A division of the bags into folds, to hold out in turn.

    Args:
        positive, negative: The fold of each positive bag and negative pixel; -1 is never held out.
        seen: A row for each fold, of the positive pixels that it may learn from, and a last row for
            the whole fit. A pixel that bags share is held out with each of them.
    """

    bags: Bags
    positive: Indices
    negative: Indices
    seen: Flags

    @classmethod
    def deal(cls, bags: Bags, seed: int, most: int = MAX_FOLDS) -> "Folds":
        """Deal the bags into folds at random, but keep twins together."""
        groups = group_overlaps(bags, TWINS)
        dealt = np.random.default_rng(seed).permutation(groups.max() + 1)[groups] % most
        ids, owners = bags.positive_ids, bags.stack.per_row(dealt)
        seen = np.array([~np.isin(ids, ids[owners == fold]) for fold in range(dealt.max() + 1)])
        usable = seen.any(axis=1)
        positive = np.where(usable, np.cumsum(usable) - 1, -1)[dealt]
        is_held = bags.is_labelled & usable.any()
        negative = np.where(is_held, bags.negative_owners % max(int(usable.sum()), 1), -1)
        return cls(bags, positive, negative, np.vstack([seen[usable], np.ones(len(ids), bool)]))

    def __len__(self) -> int:
        return len(self.seen) - 1

    def negatives_left(self, fold: int) -> Floats:
        """Return the negatives outside a fold, or all if those are too few or too alike."""
        every, left = self.bags.negative, self.bags.negative[self.negative != fold]
        return left if 2 * len(left) > len(every) and shapes_differ(left) else every

    def bags_left(self, fold: int) -> Bags:
        """Return the bags to learn from while a fold is held out."""
        each_seen = np.split(self.seen[fold], self.bags.stack.starts[1:])
        left = [bag[seen] for bag, seen in zip(self.bags.positive, each_seen) if seen.any()]
        return Bags.of(left, self.negatives_left(fold))


def diagnose(folds: Folds, score_without: Callable[[Indices], Iterable[Floats]]) -> Diagnosis:
    """Score each held-out bag as its best pixel, and compare it with patches of background.

    `score_without` gets rows of the bags' pixels, and yields their scores with each fold held out
    in turn. The scene's patches may hold targets and the negatives' may lack clutter, so both
    have a say.
    """
    bags, count = folds.bags, len(folds.bags.positive)
    sizes = np.concatenate([bags.stack.sizes, bags.negative_sizes])
    held_out, chances, leads = np.full((3, len(sizes)), np.nan)
    if not len(folds):
        return conclude(held_out, chances, leads, count)
    every, usual_size = np.arange(len(bags.pixels)), int(np.median(bags.stack.sizes))
    spans = [bags.scene_rows, bags.negative_rows] if bags.has_own_scene else [bags.scene_rows]
    references = [_patches(every[span], bags.places[span], usual_size) for span in spans]
    dealt = np.full(len(every), -1)
    dealt[: len(bags.positive_pixels)] = bags.stack.per_row(folds.positive)
    dealt[bags.negative_rows] = folds.negative
    rows = np.unique(np.concatenate([every[dealt >= 0], *(one.rows for one in references)]))
    for fold, scores in enumerate(score_without(rows)):
        owners = bags.table["bag"][dealt == fold]
        np.fmax.at(held_out, owners, scores[dealt[rows] == fold])
        here, each = np.unique(owners), []
        for patches in references:
            usual = patches.maxima(scores[rows.searchsorted(patches.rows)])
            each.append(chance_of(held_out[here], sizes[here] / patches.sizes.mean(), usual))
            leads[here] = held_out[here] - np.median(usual)
        chances[here] = np.prod(each, axis=0) ** (1 / len(each))
    return conclude(held_out, chances, leads, count)


def chance_of(scores: Floats, areas: Floats, usual: Floats) -> Floats:
    """Return how often background of the same area as each bag scores as high as it does.

    `areas` are in patches, and `usual` has the scores of real patches. Their highest fifth is
    smoothed to an exponential tail, which reaches beyond the best of them.
    """
    usual = np.sort(usual)
    edge = np.quantile(usual, 1 - TAIL_SHARE)
    scale = max(float(np.mean(usual[usual >= edge] - edge)), 1e-30)
    counted = 1 - np.searchsorted(usual, scores) / (len(usual) + 1)
    smoothed = TAIL_SHARE * np.exp(-np.maximum(scores - edge, 0) / scale)
    once = np.minimum(np.where(scores > edge, np.minimum(smoothed, counted), counted), 1 - 1e-12)
    return -np.expm1(np.maximum(areas, 1) * np.log1p(-once))


def conclude(held_out: Floats, chances: Floats, leads: Floats, positives: int) -> Diagnosis:
    """Flag the bags whose scores belie their labels, and sum up the evidence for a target.

    Args:
        held_out, chances: Each bag's score, and how often background scores as high.
        leads: How far each bag scores above the median patch.
        positives: How many of the bags are positive. Those come first.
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


def group_overlaps(bags: Bags, share: float = 0) -> Indices:
    """Group the positive bags that have more than a share of their joint pixels in common."""
    from scipy.sparse import csr_matrix
    from scipy.sparse.csgraph import connected_components

    owners, sizes = bags.positive_owners, bags.stack.sizes
    holds = csr_matrix((np.ones(len(owners)), (owners, bags.positive_ids)))
    links = (holds @ holds.T).tocoo()
    links.data = links.data > share * (sizes[links.row] + sizes[links.col] - links.data)
    links.eliminate_zeros()
    return connected_components(links, directed=False)[1]


def _patches(rows: np.ndarray, places: Indices, size: int) -> Stack:
    largest = min(len(rows), MAX_PATCH_PIXELS) // MIN_PATCHES
    patches = cut_patches(places, max(min(size, largest), 1))
    stride = math.ceil(len(rows) / MAX_PATCH_PIXELS)
    return Stack.of([rows[patch] for patch in patches[::stride]])


def cut_patches(places: Indices, size: int) -> list[Indices]:
    """Group pixels, given as rows and columns, into compact patches of about one size.

    It snakes along stripes as high as a square patch, so that any shape gives patches of one size.
    """
    rows, columns = places.T
    stripes = (rows - rows.min()) // round(size**0.5)
    order = np.lexsort((rows, np.where(stripes % 2, -columns, columns), stripes))
    return np.array_split(order, max(round(len(order) / size), 1))
