"""From the votes for each pixel to signatures: one, or several where the pixels fall into kinds."""

import numpy as np

from ...data.arrays import Flags, Floats, squared_lengths, unit_length
from .space import Space

MIN_VOTE = 0.05
MAX_VARIANTS = 4
ROUNDS = 6
MIN_MEMBERS = 1.3  # in pixels' worth of votes, so that one odd pixel makes no variant
RARE = 0.99
PUREST_SHARE = 0.25


def memberships(space: Space, votes: Floats) -> Floats:
    """Turn `votes` for the pixels of a `space` into weights: the main row, then any variants."""
    votes = votes * (votes > MIN_VOTE * votes.max())
    rows = np.flatnonzero(votes)
    pixels, weights = space.pixels[rows], votes[rows]
    directions = unit_length(pixels)
    splits = [_split(pixels, directions, weights, count) for count in range(1, MAX_VARIANTS + 1)]
    best = max(splits, key=lambda members: _likeness(pixels, members))
    best = best[best.sum(axis=1) ** 2 > MIN_MEMBERS * squared_lengths(best)]
    best = best[_stand_out(pixels, best, space.negative)]
    variants = np.zeros((len(best), len(votes)))
    variants[:, rows] = best
    is_split = len(best) > 0 and not np.array_equal(variants[0], votes)
    return np.vstack([votes, variants]) if is_split else votes[None]


def average(pixels: Floats, weights: Floats) -> Floats:
    """Return the mean of the `pixels` under each row of `weights`."""
    return weights @ pixels / weights.sum(axis=1, keepdims=True)


def purest(space: Space, members: Floats) -> Floats:
    """Keep the weights of the `members` that reach farthest along each signature in a `space`.

    Their average is the nearest to the material's own spectrum that the bags show.
    """
    reach = (members @ space.pixels) @ space.whitened.T
    pairs = zip(reach, members, strict=True)
    bars = [np.quantile(far[weights > 0], 1 - PUREST_SHARE) for far, weights in pairs]
    return members * (reach >= np.c_[bars])


def _split(pixels: Floats, directions: Floats, weights: Floats, count: int) -> Floats:
    """Cluster by direction, from seeds that lie far apart. Return each cluster's weights."""
    centres = directions[[np.argmax(weights * (pixels @ (weights @ pixels)))]]
    for _ in range(count - 1):
        farthest = np.argmax(weights * (1 - (directions @ centres.T).max(axis=1)))
        centres = np.vstack([centres, directions[farthest]])
    for _ in range(ROUNDS):
        nearest = (pixels @ centres.T).argmax(axis=1)
        members = (nearest == np.c_[np.unique(nearest)]) * weights
        centres, before = unit_length(members @ pixels), centres
        if np.array_equal(centres, before):
            break
    return members


def _stand_out(pixels: Floats, members: Floats, background: Floats) -> Flags:
    """Flag the clusters that are not just more of the background."""
    centres = unit_length(members @ pixels)
    typical = (members * (centres @ pixels.T)).sum(axis=1) / members.sum(axis=1)
    return typical > np.quantile(centres @ background.T, RARE, axis=1)


def _likeness(pixels: Floats, members: Floats) -> float:
    """How like the rest of its cluster each pixel is. Splitting mere noise lowers this."""
    weights, owners, sums = members.sum(axis=0), members.argmax(axis=0), members @ pixels
    dots, own = (sums @ pixels.T)[owners, np.arange(len(owners))], squared_lengths(pixels)
    rest = squared_lengths(sums)[owners] - weights * (2 * dots - weights * own)  # squared lengths
    counts = (np.count_nonzero(members, axis=1)[owners] > 1) & (own * rest > 0)
    cosines = (dots - weights * own)[counts] / np.sqrt((own * rest)[counts])
    return float(weights[counts] @ np.clip(cosines, -1, 1))
