"""The candidates: ways to say which pixels of the positive bags are the target.

Each gives a row of flags for every fold, from the pixels that the fold may see, and a last row from
all of them.
"""

from collections.abc import Iterator

import numpy as np

from ...data.arrays import Flags, Floats, Indices, squared_lengths, unit_length
from ...data.bags import Stack
from ...progress import Progress
from .space import Space, spread

EVERY_PIXEL = "all pixels"
# The softness at which each bag's best pixel is sought.
STARTS = {EVERY_PIXEL: None, "MI-ACE": 0.0, "MI-ACE/SMF": 2.0, "MI-SMF": 8.0}
ODD_SEEDS, PLAIN_SEEDS = 100, 50
CLIMBS, GROWTHS = 4, 3
LIKE_THE_BEST, ABOVE_BACKGROUND = 0.5, 0.95


def propose(space: Space, progress: Progress) -> Iterator[tuple[str, Flags]]:
    """Yield the name of each candidate, and the pixels of a `space` that it flags in each fold."""
    seen = space.positives.seen
    for (name, softness), part in zip(STARTS.items(), progress.split(len(STARTS)), strict=True):
        pixels = space.pixels if softness is None else space.softened(softness)
        single = pixels.astype(np.float32)
        starts, grown = np.array(seen), np.array(seen)
        for fold, step in enumerate(part.split(len(seen))):
            step.report(0)
            if softness is not None:
                starts[fold] = _pick(space, pixels, single, seen[fold], is_ace=softness == 0)
            grown[fold] = _grow(space, starts[fold], seen[fold])
        yield name, starts
        yield f"{name}, grown", grown


def _pick(space: Space, pixels: Floats, single: np.ndarray, seen: Flags, is_ace: bool) -> Flags:
    """Flag one pixel a bag, so that they point the same way as nearly as can be.

    The search runs on `single`, the same pixels in single precision.
    """
    positives, rows = space.positives, np.flatnonzero(seen)
    sizes = np.add.reduceat(seen, positives.bags.starts, dtype=np.intp)
    bags = Stack(single[rows], sizes[sizes > 0])
    oddness = space.oddness[rows]
    if len(bags) == 1:
        best = oddness.argmax()
    else:
        summits = _climb(bags, oddness)
        merit = squared_lengths(pixels[rows[summits]].sum(axis=1))
        if is_ace:  # any pixel that bags share would otherwise agree with itself perfectly
            merit -= [
                (np.unique(ids, return_counts=True)[1] ** 2).sum()
                for ids in positives.ids[rows[summits]]
            ]
        best = summits[merit.argmax()]
    return np.isin(np.arange(len(seen)), rows[best])


def _climb(bags: Stack, oddness: Floats) -> Indices:
    """Run the MI-ACE iteration from many pixels at once, and return each distinct set of picks."""
    odd = np.lexsort((-oddness, bags.ranks(oddness)))[:ODD_SEEDS]
    directions = bags.rows[np.union1d(odd, spread(np.arange(len(oddness)), PLAIN_SEEDS))]
    for _ in range(CLIMBS):
        picks = np.unique(bags.best_rows(directions @ bags.rows.T), axis=0)
        directions = bags.rows[picks].sum(axis=1)
    return picks


def _grow(space: Space, start: Flags, seen: Flags) -> Flags:
    """Flag every pixel that is like those flagged in the other bags, which may leave a bag none.

    In many bands a pixel's noise is most like itself, so it must have no say in its own case.
    """
    positives, chosen = space.positives, start
    folds = positives.bags.per_row(positives.folds)
    for _ in range(GROWTHS):
        others = positives.seen & chosen
        others[~others.any(axis=1)] = chosen
        used = np.flatnonzero(chosen) if chosen.mean() < 0.5 else slice(None)
        signatures = unit_length(others[:, used] @ space.pixels[used])
        scores = (signatures @ space.pixels.T)[folds, np.arange(len(folds))]
        scores[~seen] = -np.inf
        tops = positives.bags.maxima(scores)
        best = np.median(tops[tops > -np.inf])
        usual = np.quantile(signatures @ space.background.T, ABOVE_BACKGROUND, axis=1)
        bar = np.maximum(LIKE_THE_BEST * best, np.minimum(usual, 0.9 * best))
        chosen, before = scores >= bar[folds], chosen
        if not chosen.any():
            return start
        if np.array_equal(chosen, before):
            break
    return chosen
