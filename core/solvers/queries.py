"""Which detections a verdict would teach the most."""

import numpy as np

from ..data.arrays import Floats, Indices, unit_length


def most_instructive(pixels: Floats, known: Floats) -> Indices:
    """Order the pixels of a ranked list by how much a verdict on each would teach.

    The pixels and the known spectra are whitened. A verdict moves the pixels that point the same
    way, so the next to ask about is the one most like the best-ranked pixels that nothing known
    explains yet (greedy facility location).
    """
    count = len(pixels)
    pixels = unit_length(pixels)
    likeness = np.maximum(pixels @ pixels.T, 0) ** 2
    explained = (pixels @ unit_length(known).T).max(axis=1, initial=0) ** 2
    weights = 1 / np.arange(1, count + 1)
    order: list[int] = []
    for _ in range(count):
        gains = np.maximum(likeness - explained, 0) @ weights
        gains[order] = -1
        order.append(int(gains.argmax()))
        explained = np.maximum(explained, likeness[order[-1]])
    return np.array(order, np.intp)
