import numpy as np
from bagsight.core.data.scores import Spread, Tile
from bagsight.core.solvers.peaks import OUTLINE, RUNG, highest_objects, paint
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage


def cut(scores, height, width):
    stride = scores.shape[1] + 1
    return [
        Tile(top, left, stride, scores[top : top + height, left : left + width])
        for top in range(0, scores.shape[0], height)
        for left in range(0, scores.shape[1], width)
    ]


def spread_of(scores):
    return Spread.of(scores.ravel(), scores.size, scores.max())


def plain_objects(scores, count):
    """Label the whole map at each rung. Return an image of the highest objects' ranks, from 1."""
    median = np.median(scores)
    height, ceiling, found = scores.max() - median, np.inf, []
    while len(found) < count:
        floor = median + RUNG * height
        labels, total = ndimage.label(scores >= median + OUTLINE * height, np.ones((3, 3)))
        patches = [labels == number for number in range(1, total + 1)]
        found += [patch for patch in patches if floor <= scores[patch].max() < ceiling]
        height, ceiling = RUNG * height, floor
    ranks = np.zeros(scores.shape, int)
    for rank, patch in enumerate(sorted(found, key=lambda one: -scores[one].max())[:count], 1):
        ranks[patch] = rank
    return ranks


@given(st.integers(0, 999), st.integers(1, 15), st.integers(3, 45), st.integers(3, 45))
def test_objects_are_those_of_the_whole_map_whatever_the_tiles(seed, count, height, width):
    noise = np.random.default_rng(seed).standard_normal((40, 43))
    scores = np.exp(4 * ndimage.gaussian_filter(noise, 0.7))
    tiles = cut(scores, height, width)
    objects = highest_objects(lambda level: iter(tiles), spread_of(scores), count)

    ranks = np.zeros(scores.shape, int)
    holding = [tile for tile in tiles if tile.locate(objects.seeds)[0].any()]
    for rows, columns, owners in paint(holding, objects):
        ranks[rows, columns] = owners + 1
    assert np.array_equal(ranks, plain_objects(scores, count))
    assert objects.sizes.tolist() == np.bincount(ranks.ravel())[1:].tolist()


def test_peaks_of_many_heights_are_found_in_one_pass():
    scores = np.random.default_rng(0).standard_normal((200, 200))
    scores[10, 10:100:10] = np.geomspace(5, 500, 9)
    passes = []

    def tiles(level):
        passes.append(level)
        return iter(cut(scores, 64, 64))

    assert len(highest_objects(tiles, spread_of(scores), 50)) == 50
    assert len(passes) == 1
