import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import shapely
from bagsight.core.data.detector import Accuracy
from bagsight.core.data.options import EmilOptions
from bagsight.core.data.sources import Labels
from bagsight.core.errors import BagsightError, Cancelled
from bagsight.core.workflows import apply_emil, detection_map, learn_signature, train_emil
from bagsight.test.scenes import WAVELENGTHS, Log, Planted, on_map, read_map


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    planted = Planted(tmp_path_factory.mktemp("emil"))
    return {
        kernel: train_emil(planted.raster, planted.labels, EmilOptions(kernel=kernel)).model
        for kernel in ("linear", "rbf")
    }


@pytest.fixture
def apply(planted, models, tmp_path, log):
    def apply(raster=planted.raster, model=models["linear"], progress=log.progress, **options):
        table = apply_emil(raster, model, tmp_path / "out/map.tif", progress=progress, **options)
        return read_map(tmp_path / "out/map.tif") if table is None else table

    return apply


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_saved_model_maps_as_the_trained_one_and_finds_the_targets(
    planted, apply, models, tmp_path, kernel
):
    path = tmp_path / "model.json"
    train_emil(planted.raster, planted.labels, EmilOptions(kernel=kernel), output=path)
    np.testing.assert_allclose(apply(model=path), apply(model=models[kernel]), atol=1e-6)
    assert planted.found_in(tmp_path / "out/map.tif")


def test_training_reports_and_records_held_out_accuracy(planted, tmp_path, log):
    path = tmp_path / "model.json"
    train_emil(planted.raster, planted.labels, output=path, progress=log.progress)
    fit = json.loads(path.read_text())["fit"]
    line = (
        "{positives_right} of 4 positive and {negatives_right} of {negatives} negative bags right"
    )
    assert log.said(line.format(**fit["accuracy"]))
    assert Accuracy(**fit["accuracy"]).balanced > 0.9
    assert fit["settings"] == {"lambda": 2.45, "kappa": 6, "bag_pixels": 30}
    assert not log.warnings
    assert (np.diff(log.bar) >= -1e-12).all()
    assert log.bar[-1] == 1


def test_the_table_shows_which_label_is_wrong(planted):
    boxes = [*planted.boxes, shapely.box(12, 12, 18, 17), shapely.box(0, 22, 50, 25)]
    boxes += [shapely.box(0, 14, 10, 20), shapely.box(90, 0, 95, 5)]
    features = on_map(boxes, label=[1, 1, 1, 1, 1, 0, 0, 0]).set_axis(list("abcdefgh"))
    table = train_emil(planted.raster, Labels(features, "label")).bags
    assert list(table.index) == list("abcdefg")
    assert (table["held_out"][list("bcd")] > 0).all()
    assert (table["held_out"][list("efg")] < 0).all()


def test_labels_with_nothing_in_common_draw_a_warning(planted, log):
    boxes = [shapely.box(x, 12, x + 5, 16) for x in range(0, 48, 6)]
    train_emil(planted.raster, Labels(on_map(boxes)), progress=log.progress)
    assert log.warned("little better than by chance")


def test_bags_that_overlap_are_held_out_together(planted):
    noise = planted.variant("noise.tif", np.random.default_rng(0).normal(size=(40, 50, 60)), None)
    boxes = [shapely.box(x + shift, 12, x + 5, 16) for x in range(0, 48, 8) for shift in (0, 1)]
    assert train_emil(noise, Labels(on_map(boxes))).model.fit.accuracy.balanced < 0.65


def test_rbf_knows_a_target_at_abundances_that_it_was_not_shown(models):
    assert models["rbf"].fit.accuracy.positives_right >= 3


def test_a_background_too_plain_to_hold_out_still_trains(planted, log):
    cube = np.full_like(planted.cube, 0.3)
    for place in (*planted.LABELLED, (20, 20)):
        cube[place] = planted.cube[place]
    train_emil(planted.variant("plain.tif", cube), planted.labels, progress=log.progress)
    assert log.warned("No accuracy can be given")


def test_one_positive_bag_trains_but_gives_no_accuracy(planted, apply, tmp_path, log):
    trained = train_emil(planted.raster, Labels(on_map(planted.boxes[:1])), progress=log.progress)
    assert log.warned("No accuracy can be given")
    assert trained.bags["held_out"].isna().all()
    apply(model=trained.model)
    assert planted.found_in(tmp_path / "out/map.tif")


def test_exact_points_are_one_pixel_bags(planted, apply, tmp_path):
    points = [shapely.Point(c + 0.5, r + 0.5) for r, c in planted.LABELLED]
    model = train_emil(planted.raster, Labels(on_map(points), position_error=0)).model
    assert model.fit.settings["bag_pixels"] == 1
    assert (apply(model=model) > 0).sum() == 8
    assert planted.found_in(tmp_path / "out/map.tif")


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("window", [1, 5, 61])
def test_blocks_leave_no_seams(planted, apply, models, kernel, window):
    planted.cube[11:14], planted.cube[20, 3, 5] = np.nan, np.nan
    strips = planted.variant("strips.tif", planted.cube)
    tiles = planted.variant("tiles.tif", planted.cube, tiled=True, blockxsize=16, blockysize=16)
    whole = apply(strips, models[kernel], window=window)
    assert np.array_equal(np.isnan(whole), np.isnan(planted.cube).any(axis=-1))
    for raster, size in [(strips, 23), (strips, 170), (tiles, 600)]:
        parts = apply(raster, models[kernel], window=window, block_pixels=size)
        np.testing.assert_allclose(parts, whole, atol=1e-5)


def test_a_window_scores_as_the_polygon_of_its_pixels(apply, tmp_path):
    table = apply(window=5, bags=on_map([shapely.box(19, 14, 24, 19), shapely.box(-2, -2, 3, 3)]))
    scores = read_map(tmp_path / "out/map.tif")
    np.testing.assert_allclose(table["score"], [scores[16, 21], scores[0, 0]], atol=1e-5)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["map.tif"]


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_which_parcels_hold_the_target(planted, models, kernel, log):
    corners = [(r, c) for r in range(0, 40, 5) for c in range(0, 50, 5)]
    parcels = on_map([shapely.box(c, r, c + 5, r + 5) for r, c in corners])
    table = apply_emil(planted.raster, models[kernel], bags=parcels, progress=log.progress)
    holding = {(r - r % 5, c - c % 5) for r, c in planted.LABELLED + planted.HIDDEN}
    assert table["predicted"].tolist() == [corner in holding for corner in corners]
    assert log.said("8 of 80 bags are classed positive")

    classifier = models[kernel].detector
    bags = [planted.cube[r : r + 5, c : c + 5].reshape(25, -1) for r, c in corners]
    verdicts = classifier.classify(bags)
    peaks = [classifier.score_pixels(bag).max() for bag in bags]
    expected = [verdicts.scores, verdicts.distances, verdicts.bounds, peaks]
    np.testing.assert_allclose(table[["score", "distance", "bound", "peak"]].T, expected, atol=1e-7)


def test_the_distance_is_in_deviations_of_the_background(planted, models):
    model = models["linear"]
    weights = model.detector.weights
    table = apply_emil(planted.raster, model, bags=planted.labels.features)
    deviation = np.sqrt(weights @ model.background.covariance @ weights)
    np.testing.assert_allclose(table["distance"], table["score"] / deviation)


def test_odd_bags_keep_their_rows_and_are_named(planted, apply, log):
    planted.cube[11:14] = np.nan
    raster = planted.variant("gaps.tif", planted.cube)
    shapes = [shapely.box(0, 11, 9, 14), None, shapely.box(90, 0, 99, 9), shapely.box(0, 9, 5, 16)]
    shapes += [shapely.Point(22.5, 17.5), shapely.box(0, 14, 20, 28), shapely.box(0, 0, 50, 40)]
    table = apply(raster, bags=on_map(shapes))
    assert table["pixels"].tolist() == [0, 0, 0, 20, 1, 280, 1850]
    assert table.drop(columns="pixels")[:3].isna().all(axis=None)
    assert table["predicted"][3:6].tolist() == [0, 1, 0]
    assert log.warned("get no class: feature 0, 1, 2.")
    assert log.warned("partly on nodata or off the raster: feature 3, 6.")
    assert log.warned("classed negative: feature 5")
    pd.testing.assert_frame_equal(apply(raster, bags=on_map(shapes), block_pixels=17), table)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_reordered_and_dead_bands(planted, apply, models, tmp_path, kernel, log):
    planted.cube[..., 3] = 0
    apply(planted.variant("other.tif", planted.cube[..., ::-1], WAVELENGTHS[::-1]), models[kernel])
    assert log.warned("lacks 1 of the model's bands")
    assert planted.found_in(tmp_path / "out/map.tif")


def test_the_same_ground_in_other_light_gives_the_same_map(planted, apply, tmp_path, log):
    apply()
    before = read_map(tmp_path / "out/map.tif")
    apply(planted.variant("other.tif", planted.cube + 0.3))
    np.testing.assert_allclose(read_map(tmp_path / "out/map.tif"), before, atol=1e-3)
    assert not log.warned("unlike the one trained on")


def test_another_scene_draws_a_warning(planted, apply, log):
    apply(planted.variant("other.tif", planted.cube[::-1, ::-1] ** 2 + 0.3))
    assert log.warned("unlike the one trained on")


def test_a_model_of_the_other_kind_is_sent_to_its_own_algorithm(planted, apply, models, tmp_path):
    with pytest.raises(BagsightError, match="Give it to 'Target detection map'"):
        apply(model=learn_signature(planted.raster, planted.labels))
    with pytest.raises(BagsightError, match="Give it to 'Apply eMIL'"):
        detection_map(planted.raster, models["linear"], tmp_path / "map.tif")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": 4}, "odd number"),
        ({"window": 257}, "from 1 to 255"),
        ({"bags": on_map([shapely.box(90, 0, 99, 9)])}, "No bag holds a valid pixel.*CRS"),
        ({"bags": on_map([None])}, "no geometry"),
    ],
)
def test_bad_requests(apply, tmp_path, options, message):
    with pytest.raises(BagsightError, match=message):
        apply(**options)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("at", [0.2, 0.7, 0.95, 1])
def test_a_cancel_keeps_the_old_map(planted, apply, tmp_path, at):
    old, log = apply(), Log(cancel_at=at)
    with pytest.raises(Cancelled):
        apply(window=3, bags=planted.labels.features, block_pixels=100, progress=log.progress)
    assert np.array_equal(*[read_map(path) for path in (tmp_path / "out").iterdir()], old)


@pytest.mark.parametrize("at", [0.05, 0.4, 0.8, 1])
def test_a_cancelled_training_writes_nothing(planted, tmp_path, at):
    log = Log(cancel_at=at)
    with pytest.raises(Cancelled):
        train_emil(
            planted.raster, planted.labels, output=tmp_path / "out/m.json", progress=log.progress
        )
    assert not list((tmp_path / "out").iterdir())


def test_the_seed_decides_the_model(planted, models):
    def landmarks(options):
        model = train_emil(planted.raster, planted.labels, options).model
        return model.detector.kernel.landmarks

    options, first = EmilOptions(kernel="rbf"), models["rbf"].detector.kernel.landmarks
    assert np.array_equal(landmarks(options), first)
    assert not np.array_equal(landmarks(replace(options, seed=1)), first)


def test_memory_does_not_grow_with_the_scene_or_the_polygon(planted, models, tmp_path):
    def peak(repeats):
        raster = planted.variant("large.tif", np.tile(planted.cube, (repeats, 2, 1)))
        options = {"bags": on_map([shapely.box(0, 0, 100, 40 * repeats)]), "block_pixels": 4000}
        tracemalloc.start()
        apply_emil(raster, models["linear"], tmp_path / "map.tif", window=5, **options)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    assert peak(40) < 1.2 * peak(10)
