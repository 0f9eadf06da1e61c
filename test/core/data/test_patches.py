"""A bag's pixels score exactly as they do in the map, however far the scorer looks."""

import numpy as np
import pytest
import shapely
from bagsight.core.data.scorer import Scorer
from bagsight.core.data.sources import Labels
from bagsight.core.io.labels.bags import read_bags
from bagsight.core.io.labels.placing import place_labels
from bagsight.core.io.raster.scene import open_scene
from bagsight.core.workflows import LearnOptions, find_targets
from bagsight.test.scenes import on_map, read_map, write_raster
from scipy.ndimage import correlate

SIDE = 200


def lopsided(margin):
    """No two neighbours weigh the same, and the score is not linear in them."""
    weights = np.random.default_rng(0).random((2 * margin + 1,) * 2)

    def of_image(image):
        return np.sqrt(correlate(np.nan_to_num(image[..., 0]) ** 2, weights, mode="constant"))

    return Scorer(lambda pixels: pixels.sum(axis=1), of_image, margin)


def boxes(count, side, rng):
    corners = rng.integers(-2, SIDE - 2, (count, 2))
    return [shapely.box(x, y, x + side, y + side) for x, y in corners]


@pytest.mark.parametrize("margin", [0, 1, 3])
@pytest.mark.parametrize(("count", "side"), [(6, 9), (250, 3), (2, 150), (300, 30)])
def test_every_pixel_of_the_bags_scores_as_in_the_map(tmp_path, margin, count, side):
    rng, scorer = np.random.default_rng(count), lopsided(margin)
    cube = rng.uniform(1, 2, (SIDE, SIDE, 3)).astype(np.float32).astype(float)
    cube[rng.random((SIDE, SIDE)) < 0.1] = np.nan
    shapes = [*boxes(count, side, rng), *boxes(3, 20, rng)]
    labels = Labels(on_map(shapes, label=[1] * count + [0] * 3), "label")
    with open_scene(write_raster(tmp_path / "cube.tif", cube, None)) as scene:
        bags = read_bags([scene], place_labels(labels, scene), 0, margin)
    expected = scorer.image(cube.sum(axis=-1, keepdims=True))[..., 0]

    some = bags.select(rng.random(len(bags.pixels)) < 0.3)  # whose neighbours become their rim
    for own in (bags, some):
        rows = np.arange(0, len(own.pixels), 7)
        np.testing.assert_allclose(own.scores(scorer, rows), expected[tuple(own.places[rows].T)])


def test_a_pixel_alone_scores_as_one_amid_nodata():
    pixels, scorer = np.random.default_rng(0).random((5, 3)), lopsided(2)
    each = [scorer.image(scorer.features(one[None])[None]).item() for one in pixels]
    assert scorer.alone(pixels)[:, 0] == pytest.approx(each)


@pytest.mark.parametrize("method", ["auto", "mi-ace"])
def test_a_diagnosed_bag_has_the_score_of_its_best_pixel_in_the_map(planted, tmp_path, method):
    path, options = tmp_path / "map.tif", LearnOptions(method)
    found = find_targets(planted.raster, planted.labels, options, output_map=path, diagnose=True)
    in_map = [read_map(path)[place] for place in planted.LABELLED]
    assert found.bags["score"].tolist() == pytest.approx(in_map, rel=1e-5)
