"""The RX detector of Reed and Yu: how far a pixel lies from the scene, or from its neighbours."""

import numpy as np

from ..data.arrays import Floats, like, neighbour_means, squared_lengths
from ..data.background import Background
from ..data.blas import times
from ..data.scorer import Scorer
from ..data.space import Space

MAX_ODD_SHARE = 0.02  # of the scene that is left out of its statistics, or it would hide its like


def usual_rows(pixels: Floats, share: float = MAX_ODD_SHARE) -> np.ndarray:
    """Flag all but the oddest share of a sample."""
    kept = np.ones(len(pixels), bool)
    for _ in range(2):
        distances = Background.estimate(pixels[kept]).squared_distances(pixels)
        usual = distances <= np.quantile(distances, 1 - share)
        kept = usual if np.ptp(pixels[usual], axis=0).any() else kept
    return kept


def anomaly_scorer(pixels: Floats, around: Floats, kind: str) -> Scorer:
    """Return RX for a scene, from a sample of its pixels and their neighbours' means.

    Its score is a Mahalanobis distance over the root of the number of bands, so about 1 is usual.
    """
    usual = usual_rows(pixels)
    space, bands = Space.estimate(pixels[usual], around[usual]), pixels.shape[1]
    deviations, axes = space.components

    def of_pixels(some: Floats) -> Floats:
        whitened = space.background.whiten(some)
        return np.column_stack([squared_lengths(whitened), times(whitened, like(axes, whitened))])

    def of_image(image: Floats) -> Floats:
        squares, smooth = image[..., 0], np.ascontiguousarray(image[..., 1:])
        if kind == "global":
            return np.sqrt(squares / bands)
        steps = np.nan_to_num(smooth - neighbour_means(smooth)) / like(deviations, image)
        local = np.maximum(squares - squared_lengths(smooth), 0) + squared_lengths(steps)
        return np.sqrt((local if kind == "local" else (local + squares) / 2) / bands)

    return Scorer(of_pixels, of_image, margin=1)
