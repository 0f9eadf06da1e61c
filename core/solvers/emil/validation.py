"""Folds of bags, and the choice of λ by the scores of the bags held out."""

import numpy as np

from ...data.arrays import Flags, Floats, Indices
from ...data.classifier import Accuracy

FOLDS = 5
STANDARD_ERRORS = 2


def deal_folds(positive: Flags, groups: Indices, seed: int) -> Indices | None:
    """Give each bag a fold that has both classes, keeping groups whole; `None` if too few."""
    rng, folds = np.random.default_rng(seed), np.zeros(len(positive), np.intp)
    for members in (positive, ~positive):
        names, index = np.unique(groups[members], return_inverse=True)
        folds[members] = rng.permutation(len(names))[index]
    count = min(FOLDS, int(folds[positive].max()) + 1, int(folds[~positive].max()) + 1)
    return folds % count if count > 1 else None


def choose_row(scores: Floats, positive: Flags, usual: int) -> int:
    """Pick a row of (penalties, bags) held-out scores: the `usual`, unless another clearly wins.

    Counting errors among a few bags is too noisy, so a bag counts by how clearly it is right. A
    row's gain on the usual one is then cut by its uncertainty.
    """
    size = np.mean([np.median(np.abs(scores[:, c]), axis=1) for c in (positive, ~positive)], axis=0)
    merit = np.tanh(2 * np.where(positive, scores, -scores) / np.maximum(size, 1e-12)[:, None])
    gains = [(merit - merit[usual])[:, members] for members in (positive, ~positive)]
    gain = sum(part.mean(axis=1) for part in gains)
    error = np.sqrt(sum(part.var(axis=1) / max(part.shape[1] - 1, 1) for part in gains))
    sure = gain - STANDARD_ERRORS * error
    return int(np.argmax(sure)) if np.max(sure) > 0 else usual


def unbiased_scores(scores: Floats, positive: Flags, folds: Indices, usual: int) -> Floats:
    """Return each bag's held-out score at the λ that the other folds choose."""
    rows = [
        choose_row(scores[:, folds != fold], positive[folds != fold], usual)
        for fold in range(folds.max() + 1)
    ]
    return scores[np.array(rows)[folds], np.arange(len(folds))]


def count_right(scores: Floats, positive: Flags) -> Accuracy:
    right = (scores > 0) == positive
    counts = positive.sum(), right[positive].sum(), (~positive).sum(), right[~positive].sum()
    return Accuracy(*map(int, counts))
