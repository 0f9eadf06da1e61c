"""Which detections a verdict would teach the most."""

import numpy as np

from ..data.arrays import Floats, Indices, unit_length


def most_instructive(pixels: Floats, known: Floats) -> Indices:
    """Order ranked `pixels` by how much of the list each stands for that nothing `known` does.

    Both are whitened. A verdict moves the pixels that point the same way, so the next to ask about
    is the one most like the best-ranked pixels still unexplained (greedy facility location).
    """
    pixels, count = unit_length(pixels), len(pixels)
    likeness = np.maximum(pixels @ pixels.T, 0) ** 2
    explained = (pixels @ unit_length(known).T).max(axis=1, initial=0) ** 2
    weights, order = 1 / np.arange(1, count + 1), list[int]()
    for _ in range(count):
        gains = np.maximum(likeness - explained, 0) @ weights
        gains[order] = -1
        order.append(int(gains.argmax()))
        explained = np.maximum(explained, likeness[order[-1]])
    return np.array(order, np.intp)
