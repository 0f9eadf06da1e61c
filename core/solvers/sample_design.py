"""The design of a stratified sample: its strata, the points in each, and their order."""

from __future__ import annotations

import numpy as np
from scipy.spatial import cKDTree

from ..data.arrays import Flags, Floats, Indices
from ..progress import check_cancelled

LEAST_POINTS = 2  # in a stratum, for a variance
AMPLE_POINTS = 50  # for a rare class, as Olofsson et al. (2014) advise
LEAST_TOP = 10  # peaks in the first stratum
# A stratum's share of targets is taken to lie between these, whatever the confidences say.
RAREST, COMMONEST = 0.02, 0.5


def allocate(size: int, claims: Floats, units: Indices) -> Indices:
    """Share points among strata that have so many units.

    Up to half of the points are shared equally. The others go to the strata that have the fewest
    for their claims, and none gets more than it has units.
    """
    least = np.clip(size // (2 * len(units)), LEAST_POINTS, AMPLE_POINTS)
    points = np.minimum(least, units)
    for _ in range(min(size, units.sum()) - points.sum()):
        points[np.where(points < units, claims / (points + 0.5), -1).argmax()] += 1
    return points


def checking_order(strata: Indices, rng: np.random.Generator) -> Indices:
    """Shuffle points so that any first few are a stratified random sample too.

    Two of each stratum come first, and its others are spread evenly through the rest.
    """
    times = np.empty(len(strata))
    for stratum in np.unique(strata):
        own = rng.permutation(np.flatnonzero(strata == stratum))
        times[own] = (np.arange(len(own)) + rng.random(len(own))) / len(own)
        first = own[:LEAST_POINTS]
        times[first] = -rng.random(len(first))
    return np.argsort(times)


def rank_strata(listed: int, peaks: int, size: int) -> Indices:
    """Return the ranks, from 0, at which the strata of some peaks begin, and last their number.

    The list is one stratum, or two if it is too long to be checked whole. Two more lie below it.
    """
    top = min(max(listed, LEAST_TOP), peaks)
    edges = [0, top, round((top * peaks) ** 0.5), peaks]
    if top > size / 3:
        edges.append(top // 2)
    return np.unique(edges)


def rank_claims(confidences: Floats, edges: Indices) -> Floats:
    """Return each stratum's size times the deviation expected in it, which is Neyman's rule."""
    sizes = np.diff(edges)
    shares = np.clip(np.add.reduceat(confidences, edges[:-1]) / sizes, RAREST, COMMONEST)
    return sizes * np.sqrt(shares * (1 - shares))


def are_apart(places: Floats, listed: int, distance: float) -> Flags:
    """Flag the listed peaks, and the others that lie beyond a distance from each flagged before."""
    flags = np.ones(len(places), bool)
    tree = cKDTree(places)
    for at, place in enumerate(places):
        check_cancelled()
        if flags[at]:
            near = np.array(tree.query_ball_point(place, distance))
            flags[near[(near > at) & (near >= listed)]] = False
    return flags
