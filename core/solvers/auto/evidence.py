"""What held-out bags say of each candidate, as figures for the judge.

The judge is fitted on these figures in this order, so any change to them needs `./dev fit judge`.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...data.arrays import Floats, Indices, squared_lengths, unit_length
from ...data.blas import times
from ...progress import advance
from .bank import WAYS, filters, scores
from .picks import GUESSES, guess
from .views import Examples

Figures = dict[str, Any]  # each a number
# The figures that are also compared between candidates, and those that describe the whole task as
# its likeliest candidates, and as the mean of all pixels, show it.
COMPARED = ("surprise", "top", "purity", "fitted surprise")
OF_THE_BEST = ("surprise", "top", "purity", "steadiness", "count", "spill", "oddness")
OF_THE_MEAN = ("purity", "low purity", "loose purity", "steadiness")


@dataclass(frozen=True, eq=False)
class Trials:
    """Every candidate, guess by guess and within that way by way.

    Args:
        guesses: The weights of each guess.
        filters: Each candidate's filters, with a row for each fold and one for the whole fit.
        levels: Each one's median score on the scene, and the step from there to the 99th
            percentile, for the same rows.
        evidence: A row of figures for each.
    """

    guesses: Floats
    filters: list[Floats]
    levels: Floats
    evidence: Floats


def try_all(examples: Examples) -> Trials:
    """Make every candidate, and try it on the bags that it did not see."""
    guesses = np.array(list(guess(examples)))
    made: list[Floats] = []
    levels, figures = [], []
    for done, weights in enumerate(guesses):
        advance(0.4 + 0.6 * done / len(guesses))
        about = _of_guess(examples, weights, guesses[:, -1])
        for way in WAYS:
            is_as_for_ace = not way.is_cosine and way.view in examples.priors
            made.append(made[-1] if is_as_for_ace else filters(examples, weights, way))
            level, own = _of_scores(examples, scores(examples, made[-1], way), weights[-1])
            levels.append(level)
            figures.append(own | about)
    return Trials(guesses, made, np.array(levels), _in_context(examples, figures))


def _of_scores(examples: Examples, rows: Floats, chosen: Floats) -> tuple[Floats, Figures]:
    """Sum up one candidate by its scores of the bags, the scene and the negatives.

    A pixel's tail is the share of the scene that outscores it, and its height is its score on a
    scale where the scene's median is 0 and its 99th percentile 1. A bag's surprise is minus the log
    of the chance that as many pixels of the scene would hold one with so small a tail.
    """
    bags, count = examples.pixels, len(examples.pixels.rows)
    size = len(examples.views["pixel"].reference)
    own, reference, negative = np.split(rows, [count, count + size], axis=1)
    usual = np.sort(reference, axis=1)
    middle, high, top, highest = usual[:, (size * np.r_[0.5, 0.84, 0.99, 0.999]).astype(int)].T
    scale = np.maximum(top - middle, 1e-6)

    def height(values: Floats, row: Indices | int = -1) -> Floats:
        return np.arcsinh((values - middle[row]) / scale[row])

    def surprise(tails: Floats) -> Floats:
        return -np.log(-np.expm1(examples.true_sizes * np.log1p(bags.maxima(-tails))))

    folds, ranks = bags.per_row(examples.folds), np.empty(count)  # fold -1 is the whole fit's row
    held = own[folds, np.arange(count)]
    for fold in np.unique(examples.folds):
        ranks[folds == fold] = usual[fold].searchsorted(held[folds == fold])
    tails, fitted = (
        1 - (one + 0.5) / (size + 1) for one in (ranks, usual[-1].searchsorted(own[-1]))
    )
    heights, weights = height(held, folds), chosen / chosen.sum()
    purity = bags.sums((tails < 0.1).astype(float)) / bags.sizes
    shapes = unit_length(reference - middle[:, None])
    figures = {
        **_over_bags("surprise", surprise(tails)),
        **_over_bags("top", bags.maxima(heights)),
        **_over_bags("purity", purity**0.5),
        "loose purity": np.mean(tails < 0.3) ** 0.5,
        "strict purity": np.mean(tails < 0.01) ** 0.5,
        "surprise of the picks": -weights @ np.log(tails),
        "height of the picks": weights @ heights,
        "fitted surprise": surprise(fitted).mean(),
        "fitted top": height(bags.maxima(own[-1])).mean(),
        "fitted height of the picks": weights @ height(own[-1]),
        "far tail of the scene": height(highest[-1]),
        "shoulder of the scene": height(high[-1]),
        "steadiness": np.mean(shapes[:-1] @ shapes[-1]) if len(shapes) > 1 else 0,
    }
    usually = rarely = lead = clear = 0.0
    if negative.size:
        places = (negative.shape[1] * np.r_[0.95, 0.995]).astype(int)
        usually, rarely = height(np.sort(negative[-1])[places])
        lead, clear = figures["top"] - rarely, np.mean(heights > usually) ** 0.5
    figures |= {
        "top of the negatives": rarely,
        "lead over them": lead,
        "share clear of them": clear,
    }
    return np.column_stack([middle, scale]), figures


def _over_bags(name: str, values: Floats) -> Figures:
    low, median, high = np.sort(values)[[len(values) // 4, len(values) // 2, -1]]
    return {name: values.mean(), f"low {name}": low, f"median {name}": median, f"high {name}": high}


def _of_guess(examples: Examples, weights: Floats, rivals: Floats) -> Figures:
    """Say how many pixels a guess takes, what they are like, and how far its rivals agree."""
    bags, pixels = examples.pixels, examples.views["pixel"].positive
    shares, bands = weights[-1] / weights[-1].sum(), bags.rows.shape[1]
    mean, count = shares @ pixels, 1 / squared_lengths(shares)
    oddness, contrast = (squared_lengths(examples.views[name].positive) for name in examples.priors)
    return {
        "count": np.log(count / len(bags)),
        "share": (count / len(pixels)) ** 0.5,
        "spill": np.clip(mean @ (shares @ examples.around) / (mean @ mean + 1e-9), -1, 2),
        "oddness": shares @ np.log(oddness / bands + 0.1),
        "contrast": shares @ np.log(contrast / bands + 0.1),
        "centrality": shares @ examples.centrality,
        "same picks": (unit_length(weights) * unit_length(weights[-1] * examples.seen))
        .sum(1)
        .mean(),
        "agreement": np.mean(times(unit_length(times(rivals, pixels)), unit_length(mean))),
        "bags used": np.mean(bags.sums(weights[-1]) > 0.3),
    }


def _in_context(examples: Examples, figures: list[Figures]) -> Floats:
    """Add to each candidate's figures the best of its rivals', and some facts about the task."""
    names, shape = list(figures[0]), (len(GUESSES), len(WAYS))
    table = np.array([[*one.values()] for one in figures]).reshape(*shape, -1)

    def columns(*wanted: str) -> Floats:
        return table[..., [names.index(name) for name in wanted]]

    compared, merits = columns(*COMPARED), 3 * columns("surprise", "top").sum(-1, keepdims=True)
    focus, bags = np.exp(merits - merits.max()), examples.pixels
    task = [
        1 / len(bags),
        np.log(min(len(bags), 12)),
        (examples.folds >= 0).any(),
        np.log(np.clip(bags.rows.shape[1], 4, 220)),
        np.log(np.clip(np.median(examples.true_sizes), 4, 1000)),
        len(examples.views["pixel"].negative) > 0,
    ]
    parts = [
        table,
        compared - compared.max(axis=(0, 1)),
        compared.max(axis=1, keepdims=True),
        compared.max(axis=0, keepdims=True),
        (focus * columns(*OF_THE_BEST)).sum(axis=(0, 1)) / focus.sum(),
        columns(*OF_THE_MEAN)[GUESSES.index("all pixels"), -1],
        np.array(task, float),
        np.eye(shape[0])[:, None],
        np.eye(shape[1]),
    ]
    whole = np.dstack([np.broadcast_to(part, (*shape, part.shape[-1])) for part in parts])
    return whole.reshape(len(figures), -1)
