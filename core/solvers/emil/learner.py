"""eMIL on a raster's bags: the negative pixels are tiled, and each feature is checked."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ... import log
from ...data.arrays import Floats
from ...data.background import Background
from ...data.bags import Bags, Diagnosis
from ...data.detector import Fit
from ...data.options import EmilOptions
from ..diagnosis import chance_of, conclude, group_overlaps
from .tiles import Tiles, tile_negatives
from .training import fit_emil

POOR_ACCURACY = 0.65


def learn_emil(bags: Bags, background: Background, options: EmilOptions) -> Fit:
    """Train a classifier. It whitens by its own negative bags, and needs no background."""
    count, size = len(bags.positive), round(np.median(bags.stack.sizes))
    tiles = tile_negatives(bags, size)
    log.info(
        f"The background is cut into {len(tiles.bags)} negative bags, to match the positive bags' "
        f"typical number of pixels, {size}."
    )
    every = [*bags.positive, *tiles.bags]
    groups = np.concatenate([group_overlaps(bags), tiles.groups])
    is_positive = np.arange(len(every)) < count
    training = fit_emil(every, is_positive, options, pixels=True, groups=groups)
    scores = training.classifier.classify(every).scores
    held_out = np.full(len(every), np.nan) if training.held_out is None else training.held_out
    settings = training.fit.settings | {"bag_pixels": size}
    diagnosis = replace(_diagnose(bags, tiles, held_out), scores=_by_feature(bags, tiles, scores))
    return replace(training.fit, settings=settings, diagnosis=diagnosis)


def _by_feature(bags: Bags, tiles: Tiles, scores: Floats) -> Floats:
    """A feature that was cut into tiles seems to hold the target if any of them does."""
    count, best = len(bags.positive), np.full(len(bags.negative_sizes) + 1, np.nan)
    np.fmax.at(best, tiles.owners, scores[count:])
    return np.concatenate([scores[:count], best[:-1]])


def _diagnose(bags: Bags, tiles: Tiles, held_out: Floats) -> Diagnosis:
    """The negative tiles, held out like the rest, serve as the patches of background."""
    count, scores = len(bags.positive), _by_feature(bags, tiles, held_out)
    if np.isnan(held_out).any():
        return conclude(scores, scores, scores, count)
    areas = np.r_[np.ones(count), np.bincount(tiles.owners, minlength=len(scores))][: len(scores)]
    usual = held_out[count:]
    return conclude(scores, chance_of(scores, areas, usual), scores - np.median(usual), count)


def explain_emil(fit: Fit, method: str) -> None:
    """Log how the training ended, and how the held-out bags were classified."""
    outcome = f"{len(fit.history) - 1} steps, at an objective of {fit.history[-1]:.6g}"
    if fit.converged:
        log.info(f"Converged in {outcome}.")
    else:
        log.warn(
            f"eMIL did not converge: it stopped after {outcome}. The model holds the last "
            "estimate, and records this. A larger λ converges sooner."
        )
    accuracy = fit.accuracy
    if accuracy is None:
        log.warn(
            "No accuracy can be given. To hold bags out takes two of each class that share no "
            "pixel, and a background that varies in more than one place."
        )
        return
    log.info(
        f"Accuracy on held-out bags: {accuracy.balanced:.0%}, as the mean of "
        f"{accuracy.positives_right} of {accuracy.positives} positive and "
        f"{accuracy.negatives_right} of {accuracy.negatives} negative bags right."
    )
    if accuracy.balanced < POOR_ACCURACY:
        log.warn(
            "Held-out bags are classified little better than by chance, so do not rely on the "
            "predicted classes. The scores may still rank well. Add positive bags, or draw them "
            "tighter."
        )
