"""The kinds of ground that some plots show, beyond which a map of cover is a guess."""

from __future__ import annotations

import numpy as np

from ...data.arrays import Floats, squared_gaps, squared_lengths
from ...data.blas import times
from .regression import Observations

SAMPLE = 4000  # pixels, from which axes and landmarks are found
LANDMARKS = 48
# Ground that makes up less than this share of one plot, and of all the cover, was only glimpsed.
GLIMPSE = 0.25
# Ground is like the plots if it is as near a landmark as the first share of theirs is, or as the
# second share is to another plot's. That counts where plots have so few pixels that each is one.
NEAR_ANY, NEAR_ANOTHER = 0.995, 0.95
FEW_PIXELS = 15  # with only so many in all the plots, that distance is doubled


def ground_of(components: Floats, plots: Observations) -> tuple[Floats, Floats]:
    """Return landmarks, and a metric in which ground within 1 of any of them is like the plots.

    The `components` are those of the plots' pixels. Each counts as much as it does in the plots.
    """
    shares = plots.mean_shares.tocoo()
    ends = np.cumsum(shares.data, dtype=float)
    chosen = np.searchsorted(ends, (np.arange(SAMPLE) + 0.5) / SAMPLE * ends[-1])
    sample, owners = components[shares.col[chosen]], shares.row[chosen]
    variances, axes = principal_axes(sample - sample.mean(axis=0), sample.shape[1])
    metric = axes / variances**0.25  # half whitened, so that neither brightness nor noise rules
    points = times(sample, metric)
    landmarks = cluster_centres(points, LANDMARKS)

    gaps, mean = np.sqrt(squared_gaps(points, landmarks)), plots.covers.mean()
    sizes = np.bincount(gaps.argmin(axis=1), minlength=len(landmarks))
    is_seen = sizes >= SAMPLE * GLIMPSE * min(1 / len(plots.covers), mean, 1 - mean)
    is_seen[sizes.argmax()] = True
    gaps = gaps[:, is_seen]
    is_own = owners[:, None] == owners[gaps.argmin(axis=0)]
    to_another = np.where(is_own, gaps.max(), gaps).min(axis=1)
    reach = max(np.quantile(gaps.min(axis=1), NEAR_ANY), np.quantile(to_another, NEAR_ANOTHER))
    reach *= 1 + FEW_PIXELS / len(np.unique(chosen))
    reach = max(reach, 1e-3 * np.ptp(points), 1e-9)
    return landmarks[is_seen] / reach, metric / reach


def principal_axes(rows: Floats, most: int) -> tuple[Floats, Floats]:
    """Return the mean squares of some rows along their main axes, and those axes as columns."""
    squares, axes = np.linalg.eigh(times(rows.T, rows) / len(rows))
    squares = np.maximum(squares, 1e-6 * squares.max() + 1e-12)
    return squares[::-1][:most], axes[:, ::-1][:, :most]


def cluster_centres(points: Floats, most: int) -> Floats:
    """Return the centres of clusters, by k-means from a start that is well spread."""
    from scipy.cluster.vq import kmeans

    rng = np.random.default_rng(0)
    chosen, gaps = [0], squared_lengths(points - points[0])
    while len(chosen) < most and gaps.any():
        chosen.append(rng.choice(len(points), p=gaps / gaps.sum()))
        gaps = np.minimum(gaps, squared_lengths(points - points[chosen[-1]]))
    return np.asarray(kmeans(points, points[chosen], thresh=0.01 * np.sqrt(gaps).mean())[0])
