"""Guesses at which pixels of the positive bags are the target.

A guess has a row of weights on the pixels for every fold, made without that fold's bags, and a
last row from all of them.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from ...data.arrays import Flags, Floats, Indices, squared_lengths, unit_length
from ...data.blas import times
from ...progress import check_cancelled
from .views import MIN_BANDS, Coordinates, Examples, smoother, spread

SEEDS, SWEEPS, GROWTHS = 100, 2, 2
SEARCH_REFERENCE = 2000
LIKE_THE_BEST = 0.5
GUESSES = (
    "pixels that agree",
    "pixels that agree, grown",
    "central pixels that agree, grown",
    "smoothed pixels that agree",
    "contrasts that agree",
    "contrasts that agree, grown",
    "strong contrasts that agree",
    "smoothed contrasts that agree",
    "smoothed contrasts that agree, grown",
    "central smoothed contrasts that agree",
    "the oddest pixels",
    "the oddest central pixels",
    "all pixels",
    "the likelier half",
    "pixels like the mean",
)


@dataclass(frozen=True, eq=False)
class _Directions:
    """The positive pixels and a sample of the scene, each of length 1 at most."""

    pixels: Floats
    reference: Floats

    @classmethod
    def of(cls, view: Coordinates, padding: float, root: Floats | None = None) -> _Directions:
        """With no padding these would be ACE's directions, and with much the matched filter's."""
        both = [view.positive, spread(view.reference, SEARCH_REFERENCE)]
        both = both if root is None else [times(one, root) for one in both]
        return cls(*(one / np.sqrt(squared_lengths(one) + padding)[:, None] for one in both))

    @classmethod
    def smoothed(cls, examples: Examples, view: str) -> _Directions:
        root = smoother(examples.priors[view])
        return cls.of(examples.views[view], 3 * float(np.sum(root**2)) + 10, root)

    def central(self, examples: Examples) -> _Directions:
        """People draw round what they mean, so what intrudes at a polygon's edge counts less."""
        return _Directions(self.pixels * examples.centrality[:, None], self.reference)


def guess(examples: Examples) -> Iterator[Floats]:
    """Yield each of the `GUESSES`, in their order."""
    bands, seen = examples.pixels.rows.shape[1], examples.seen
    padding = bands + max(bands, MIN_BANDS)
    pixels, contrasts = (_Directions.of(examples.views[name], padding) for name in examples.priors)
    smooth = _Directions.smoothed(examples, "local")

    picks = _search(examples, pixels)
    yield picks
    yield _grow(examples, pixels, picks > 0)
    yield _grow(examples, pixels, _search(examples, pixels.central(examples)) > 0)
    yield _search(examples, _Directions.smoothed(examples, "pixel"))
    picks = _search(examples, contrasts)
    yield picks
    yield _grow(examples, contrasts, picks > 0)
    yield _search(examples, _Directions.of(examples.views["local"], 25 * padding), least=0)
    picks = _search(examples, smooth)
    yield picks
    yield _grow(examples, smooth, picks > 0)
    yield _search(examples, smooth.central(examples))

    oddness = squared_lengths(pixels.pixels) + squared_lengths(contrasts.pixels)
    for merit in (oddness, oddness * examples.centrality):
        best = np.isin(np.arange(len(merit)), examples.pixels.best_rows(merit))
        yield np.array([row & best if (row & best).any() else row for row in seen], float)
    yield seen.astype(float)
    scores = _scores_from_others(examples, examples.views["area"].positive, seen)[0]
    middles = np.nanmedian(np.where(seen, scores, np.nan), axis=1, keepdims=True)
    yield (seen & (scores >= middles)).astype(float)
    yield _grow(examples, pixels, seen)


def _search(examples: Examples, among: _Directions, least: float = -0.05) -> Floats:
    """Pick a pixel in each bag, so that the picks point the same way as nearly as can be.

    This is the MI-ACE iteration, from many seeds at once, but for two things. A bag picks by the
    others alone, since in many bands a pixel's noise is most like itself. And the winner is the set
    that most outdoes what a bag of background reaches by chance. A bag may count for no less than
    `least`, so that one wrong bag cannot decide.
    """
    bags, seen, pixels, reference = examples.pixels, examples.seen, among.pixels, among.reference
    oddness, rows = squared_lengths(pixels), np.zeros(seen.shape)
    spans = [slice(first, first + size) for first, size in zip(bags.starts, bags.sizes)]
    by_oddness = np.lexsort((-oddness, bags.ranks(oddness)))
    for row, visible in zip(rows, seen):
        check_cancelled()
        used = [k for k, span in enumerate(spans) if visible[span].any()]
        seeds = by_oddness[visible[by_oddness]][:SEEDS]
        if len(used) < 2:
            row[seeds[0]] = 1
            continue
        picks, scores, directions = _climb(pixels, [spans[k] for k in used], visible, seeds)
        usual = np.sort(times(directions, reference.T), axis=1)
        shares = 1 - 1 / (examples.true_sizes[used] + 1)
        leads = scores - usual[:, (shares * len(reference)).astype(np.intp)]
        winner = np.maximum(leads, least).sum(axis=1).argmax()
        row[picks[winner]] = np.maximum(scores[winner], 0.01) / max(scores[winner].max(), 0.01)
    return rows


def _climb(
    pixels: Floats, spans: list[slice], visible: Flags, seeds: Indices
) -> tuple[Indices, Floats, Floats]:
    """Return for each seed the pick in each bag, its score by the others, and their direction."""
    hidden = np.where(visible, 0, -np.inf).astype(np.float32)
    likeness = times(pixels[seeds], pixels.T) + hidden
    picks = np.stack([likeness[:, span].argmax(axis=1) + span.start for span in spans], axis=1)
    says = np.maximum(np.take_along_axis(likeness, picks, 1), 1e-3)
    own = np.arange(len(seeds)), np.searchsorted([span.stop for span in spans], seeds, "right")
    picks[own], says[own] = seeds, 0
    says[own] = 2 * says.max(axis=1)
    total, scores = np.einsum("sk,skd->sd", says, pixels[picks]), np.empty_like(says)
    for _, (k, span) in product(range(SWEEPS), enumerate(spans)):
        total -= says[:, k, None] * pixels[picks[:, k]]
        likeness = times(unit_length(total), pixels[span].T) + hidden[span]
        picks[:, k], scores[:, k] = likeness.argmax(axis=1) + span.start, likeness.max(axis=1)
        says[:, k] = np.maximum(scores[:, k], 0.01)
        total += says[:, k, None] * pixels[picks[:, k]]
    return picks, scores, unit_length(total)


def _grow(examples: Examples, among: _Directions, start: Flags) -> Floats:
    """Take every pixel that is like those taken in the other bags, which may leave a bag none."""
    bags, seen, chosen = examples.pixels, examples.seen, start
    for _ in range(GROWTHS):
        scores, directions = _scores_from_others(examples, among.pixels, chosen)
        tops = bags.maxima(np.where(seen, scores, -np.inf))
        best = np.nanmedian(np.where(tops > -np.inf, tops, np.nan), axis=1)
        usual = np.quantile(times(directions, among.reference.T), 0.95, axis=1)
        bars = np.maximum(LIKE_THE_BEST * best, np.minimum(usual, 0.9 * best))
        grown = seen & (scores >= bars[:, None])
        chosen = np.where(grown.any(axis=1, keepdims=True), grown, chosen)
    return chosen.astype(float)


def _scores_from_others(examples: Examples, pixels: Floats, chosen: Flags) -> tuple[Floats, Floats]:
    """Score each pixel, for each row of flags, by the chosen pixels outside its own fold."""
    weights, folds = chosen.astype(np.float32), examples.pixels.per_row(examples.folds)
    totals, scores = times(weights, pixels), np.empty(weights.shape)
    for fold in np.unique(folds):
        own = folds == fold
        has_others = weights[:, ~own].any(axis=1, keepdims=True)
        others = np.where(has_others, totals - times(weights[:, own], pixels[own]), totals)
        scores[:, own] = times(unit_length(others), pixels[own].T)
    return scores, unit_length(totals)
