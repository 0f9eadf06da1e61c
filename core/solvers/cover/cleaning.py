"""Which pixels of rough polygons belong to their class."""

import numpy as np

from ...data.arrays import Flags, Floats
from ...data.blas import times
from ...progress import check_cancelled
from .detector import chances_of
from .examples import Examples
from .ridge import distances_to, kernel_width, normal_equations, solve, terms_of

FOLDS, ROUNDS, LEAST_TRUST = 8, 2, 0.03
# A pixel is a stray if it lies this many times as far from its class as is usual.
STRAY = 2.5


def clean(labelled: Examples, count: int, rng: np.random.Generator) -> tuple[Examples, Flags]:
    """Lower the weights of the pixels that seem to be of another class, and drop the strays.

    Also flag those of the given pixels that the other bags bear out.
    """
    trust, agreed = np.ones(len(labelled)), np.ones(len(labelled), bool)
    for _ in range(ROUNDS):
        check_cancelled()
        trust, agreed = _trust(labelled.weighed(trust), count, rng)
    trusted = labelled.weighed(trust)
    is_kept = ~_strays(trusted, count, rng)
    return trusted.select(is_kept), agreed & is_kept


def _trust(examples: Examples, count: int, rng: np.random.Generator) -> tuple[Floats, Flags]:
    """Weigh each pixel by what a classifier says that has not seen its bag, and flag agreement.

    Each bag is measured against its own best pixels, since every one holds some of its class.
    """
    classes, shares = examples.classes, examples.shares
    landmarks = examples.landmarks(rng).points
    terms, _ = terms_of(examples.points, landmarks, kernel_width(landmarks))
    firsts, sizes = np.unique(examples.bags, return_index=True, return_counts=True)[1:]
    folds = np.repeat(np.argsort(np.argsort(classes[firsts], kind="stable")) % FOLDS, sizes)
    parts = [folds == fold for fold in np.unique(folds)]
    sums = np.array(
        [normal_equations(terms[own], shares[own], classes[own], count) for own in parts]
    )
    chances = np.ones((len(classes), count + 1))
    for own, part in zip(parts, sums):
        seen = own & np.isin(classes, classes[~own])  # else no other bag can speak for it
        if seen.any():
            chances[seen] = chances_of(times(terms[seen], solve(sums.sum(axis=0) - part, count)))
    own_chances = chances[np.arange(len(classes)), classes]
    tops = [np.quantile(part, 0.8) for part in np.split(own_chances, firsts[1:])]
    relative = np.minimum(own_chances / np.repeat(tops, sizes), 1)
    trust = np.where(classes < count, LEAST_TRUST + (1 - LEAST_TRUST) * relative, 1)
    return trust, own_chances >= chances.max(axis=1)


def _strays(labelled: Examples, count: int, rng: np.random.Generator) -> Flags:
    """Flag the pixels that are far from the bulk of their class, and of their own bag.

    No classifier doubts those if they are of a kind that has no class, such as a pond in a wood.
    """
    marks = labelled.landmarks(rng)
    gaps = np.zeros(len(labelled))
    for number in range(count):
        own, theirs = labelled.classes == number, marks.points[marks.classes == number]
        gaps[own] = np.quantile(distances_to(labelled.points[own], theirs), 0.35, axis=1)
    usual = np.array([np.median(gaps[labelled.classes == k]) for k in range(count)] + [0])
    firsts, sizes = np.unique(labelled.bags, return_index=True, return_counts=True)[1:]
    in_bag = np.repeat([np.quantile(part, 0.3) for part in np.split(gaps, firsts[1:])], sizes)
    return np.asarray(gaps > STRAY * np.maximum(usual[labelled.classes], in_bag))
