"""Vertex component analysis (Nascimento and Bioucas-Dias, IEEE TGRS 43(4), 2005)."""

import numpy as np

from ..data.arrays import Floats


def vca(pixels: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Return `count` corners of the pixel cloud, with the noise off its subspace removed.

    This is the affine variant, which the paper uses for noisy data. The projective one divides
    by brightness, and so would take the noise of dark pixels for corners.
    """
    mean = pixels.mean(axis=0)
    centred = pixels - mean
    axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, : count - 1]
    axes = axes * np.where(axes.sum(axis=0) < 0, -1, 1)  # so that rounding cannot flip an axis
    projected = centred @ axes
    height = np.linalg.norm(projected, axis=1).max() or 1.0
    lifted = np.column_stack([projected / height, np.ones(len(pixels))])

    chosen: list[int] = []
    for _ in range(count):
        spanned = lifted[chosen] if chosen else np.eye(lifted.shape[1])[-1:]
        direction = rng.standard_normal(lifted.shape[1])
        direction -= np.linalg.pinv(spanned) @ (spanned @ direction)
        chosen.append(int(np.abs(lifted @ direction).argmax()))
    return mean + projected[chosen] @ axes.T
