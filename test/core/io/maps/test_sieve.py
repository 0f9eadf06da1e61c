"""Small patches join their neighbours, across the seams of tiles too."""

import numpy as np
import pytest
from bagsight.core.io.maps.sieve import Sieve
from bagsight.core.io.raster.masked import TILE_SIDE
from bagsight.core.io.raster.scene import open_scene
from scipy import ndimage


def sieved(classes, least):
    result = np.empty(classes.shape)
    with open_scene(classes, holds_spectra=False) as drawn:
        for window, values in Sieve(drawn, least).tiles():
            result[window.toslices()] = values
    return result


def sizes_of(classes):
    """Give each pixel the size of its patch."""
    sizes = np.full(classes.shape, np.inf)
    for value in range(4):
        patches = ndimage.label(classes == value)[0]
        sizes[patches > 0] = np.bincount(patches.ravel())[patches[patches > 0]]
    return sizes


@pytest.mark.parametrize("shape", [(40, TILE_SIDE + 30), (TILE_SIDE + 30, 40)])
@pytest.mark.parametrize("least", [2, 9, 300])
def test_small_patches_go_and_large_ones_stay(shape, least):
    noise = np.random.default_rng(least).normal(size=(4, *shape))
    classes = ndimage.gaussian_filter(noise, (0, 1.2, 1.2)).argmax(axis=0).astype(float)
    classes[10:14, 10:20] = np.nan
    result = sieved(classes, least)
    assert sizes_of(result).min() >= least
    stays = sizes_of(classes) >= least
    np.testing.assert_array_equal(result[stays], classes[stays])


def test_a_patch_joins_its_largest_neighbour_and_an_island_stays():
    classes = np.array([[1, 1, 1, 2, 3, 3, 3, 3, np.nan, 2]])
    np.testing.assert_array_equal(sieved(classes, 3), [[1, 1, 1, 3, 3, 3, 3, 3, np.nan, 2]])
