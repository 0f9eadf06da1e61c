"""A target survives few negative bags, whether it is common or rare, and wherever they lie."""

import numpy as np
import pytest
import shapely
from bagsight import (
    Labels,
    LearnOptions,
    abundance_maps,
    apply_emil,
    detection_map,
    learn_signature,
    train_emil,
)
from bagsight.core.workflows.live import Workspace, sketch
from bagsight.test.scenes import SPECTRA, on_map, read_map, write_raster
from scipy.ndimage import gaussian_filter
from sklearn.metrics import roc_auc_score


class Woodland:
    """Four materials that grade into one another, and plots with and without the first of them."""

    def __init__(self, folder, seed=0):
        rng = np.random.default_rng(seed)
        fields = gaussian_filter(rng.normal(size=(4, 48, 48)), (0, 3, 3))
        fields = fields / fields.std() + np.array([0.5, 0, 0, 0])[:, None, None]
        shares = np.exp(4 * fields) / np.exp(4 * fields).sum(axis=0)
        self.shares, self.trees, self.folder = shares, shares[0], folder
        self.cube = np.moveaxis(shares, 0, -1) @ SPECTRA + rng.normal(0, 0.003, (48, 48, 21))
        self.raster = write_raster(folder / "woodland.tif", self.cube)
        corners = rng.permutation([(r, c) for r in range(0, 48, 3) for c in range(0, 48, 3)])
        plots = np.array([shapely.box(c, r, c + 3, r + 3) for r, c in corners])
        most = np.array([self.trees[r : r + 3, c : c + 3].max() for r, c in corners])
        self.wooded, self.bare = plots[most > 0.6][:10], plots[most < 0.05]
        self.plots, self.corners = plots, corners

    def labels(self, negatives):
        return Labels(
            on_map(self.wooded), negatives=on_map(self.bare[:negatives]) if negatives else None
        )

    def auc(self, scores):
        is_clear = (self.trees > 0.6) | (self.trees < 0.05)
        return roc_auc_score(self.trees[is_clear] > 0.6, scores[is_clear])


@pytest.fixture
def woodland(tmp_path):
    return Woodland(tmp_path)


@pytest.mark.parametrize("negatives", [0, 1, 3, 23, 24])
def test_the_abundance_of_a_common_target_does_not_hang_on_their_number(woodland, negatives):
    assert woodland.trees.mean() > 0.25
    model = learn_signature(woodland.raster, woodland.labels(negatives), LearnOptions("efumi"))
    abundance_maps(woodland.raster, model, woodland.folder / "shares.tif")
    shares = read_map(woodland.folder / "shares.tif")
    assert np.corrcoef(shares.ravel(), woodland.trees.ravel())[0, 1] > 0.95


@pytest.mark.parametrize("method", ["mean", "mi-ace", "mi-smf", "emil"])
@pytest.mark.parametrize("negatives", [0, 2])
def test_every_method_maps_a_common_target_from_few_negative_plots(woodland, method, negatives):
    labels, path = woodland.labels(negatives), woodland.folder / "map.tif"
    if method == "emil":
        apply_emil(woodland.raster, train_emil(woodland.raster, labels).model, path)
    else:
        model = learn_signature(woodland.raster, labels, LearnOptions(method))
        detection_map(woodland.raster, model, path)
    assert woodland.auc(read_map(path)) > 0.99


@pytest.mark.parametrize("method", ["mean", "mi-ace"])
def test_each_of_two_common_classes_is_learned_against_the_other(woodland, method):
    most = np.array(
        [woodland.shares[:2, r : r + 3, c : c + 3].max((1, 2)) for r, c in woodland.corners]
    )
    trees, grass = (woodland.plots[one > 0.6][:8] for one in most.T)
    bare = woodland.plots[most.max(axis=1) < 0.05][:1]
    features = on_map([*trees, *grass], kind=["trees"] * 8 + ["grass"] * 8)
    labels = Labels(features, "kind", negatives=on_map(bare))
    model = learn_signature(woodland.raster, labels, LearnOptions(method))
    maps = dict(zip(model.detectors, detection_map(woodland.raster, model)[1:]))
    for name, shares in zip(["trees", "grass"], woodland.shares):
        is_clear = (shares > 0.6) | (shares < 0.05)
        assert roc_auc_score(shares[is_clear] > 0.6, maps[name][is_clear]) > 0.9


def test_the_sketch_heeds_negative_marks(woodland):
    squares = woodland.cube.reshape(-1, 1, 1, 21)
    scores = sketch(Workspace(woodland.raster), woodland.labels(2), False).scores(squares)
    assert woodland.auc(scores.reshape(48, 48)) > 0.99


@pytest.mark.parametrize("bags", [1, 4])
@pytest.mark.parametrize("shore", [(0, 37, 2, 39), (0, 37, 50, 46)], ids=["plot", "whole"])
def test_a_rare_target_is_found_with_negatives_only_on_a_lake(planted, tmp_path, bags, shore):
    lake = np.random.default_rng(0).normal(0.02, 0.003, (10, 50, 21))
    raster = planted.variant("lake.tif", np.vstack([planted.cube[:37], lake]))
    labels = Labels(on_map(planted.boxes[-bags:]), negatives=on_map([shapely.box(*shore)]))
    model = learn_signature(raster, labels, LearnOptions("mi-smf"))
    detection_map(raster, model, tmp_path / "map.tif")
    assert planted.found_in(tmp_path / "map.tif")


def test_one_negative_pixel_will_do(planted, tmp_path):
    labels = Labels(on_map(planted.boxes), negatives=on_map([shapely.Point(1.5, 20.5)]))
    model = learn_signature(planted.raster, labels, LearnOptions("mi-ace"))
    detection_map(planted.raster, model, tmp_path / "map.tif")
    assert planted.found_in(tmp_path / "map.tif")


@pytest.mark.parametrize("negatives", [0, 1])
def test_screening_lends_no_accuracy_to_bags_of_noise(tmp_path, negatives):
    raster = write_raster(
        tmp_path / "noise.tif", np.random.default_rng(0).normal(size=(40, 50, 30))
    )
    boxes = [shapely.box(c, r, c + 4, r + 4) for r in (4, 16, 28) for c in (4, 16, 28, 40)]
    labels = Labels(on_map(boxes[1:]), negatives=on_map(boxes[:1]) if negatives else None)
    assert train_emil(raster, labels).model.fit.accuracy.balanced < 0.75
