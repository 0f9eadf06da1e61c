import numpy as np
import pytest
from bagsight.core.data.bags import NEGATIVE, Bags, rows_for
from bagsight.core.data.patches import Rim
from bagsight.core.solvers.emil.classifier import window_scores
from bagsight.core.solvers.emil.tiles import tile_negatives
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import generic_filter


def negatives(owners):
    """Make bags from an image of owners, with -1 for none. A pixel's values are its place."""
    places = np.argwhere(owners >= 0)
    return Bags.numbered(
        1.0 * places, rows_for(NEGATIVE, owners[owners >= 0], places), range(3), Rim.none(2)
    )


def test_a_large_polygon_becomes_squares_and_a_small_one_stays_whole():
    owners = np.zeros((54, 50), int)
    owners[50:] = -1
    owners[51:, :4] = 1
    tiles = tile_negatives(negatives(owners), 25)
    assert tiles.owners.tolist() == [0] * 100 + [1]
    assert {tuple(np.ptp(tile, axis=0)) for tile in tiles.bags[:100]} == {(4, 4)}
    assert np.bincount(tiles.groups)[1:].tolist() == [10] * 10 + [1]


@given(st.integers(0, 1000), st.integers(1, 500))
def test_every_pixel_is_in_one_tile_of_its_own_feature(seed, size):
    owners = np.random.default_rng(seed).choice([-1, 0, 1, 1, 1], (20, 30))
    tiles = tile_negatives(negatives(owners), size)
    assert sorted(np.concatenate(tiles.bags).tolist()) == np.argwhere(owners >= 0).tolist()
    assert len(tiles.bags) >= 9
    for tile, owner in zip(tiles.bags, tiles.owners):
        assert 1 <= len(tile) <= 1.5 * size
        assert (owners[tuple(tile.astype(int).T)] == owner).all()


@pytest.mark.parametrize("side", [1, 3, 7, 31])
def test_a_window_scores_as_the_bag_of_its_valid_pixels(side):
    rng = np.random.default_rng(0)
    image = np.where(rng.random((9, 12)) < 0.4, np.nan, rng.normal(-5, 1, (9, 12)))

    def bag_score(values):
        bag = values[~np.isnan(values)]
        return bag.mean() + 3 * bag.std(ddof=min(len(bag) - 1, 1)) if len(bag) else np.nan

    expected = generic_filter(image, bag_score, side, mode="constant", cval=np.nan)
    np.testing.assert_allclose(window_scores(image, side, 3), expected + 0 * image, atol=1e-9)
