import runpy

import numpy as np
import pytest
import shapely
from bagsight.core.data.sources import Labels
from bagsight.core.errors import BagsightError
from bagsight.core.workflows import score_map
from bagsight.test.scenes import on_map, write_raster
from rasterio.features import rasterize
from sklearn.metrics import roc_auc_score

BOXES = [shapely.box(x, y, x + 3, y + 2) for x in (10, 47, 80) for y in (15, 63)]


def scored(folder, scores, shapes, error=0.0, **options):
    raster = write_raster(folder / "scores.tif", scores[..., None])
    return score_map(raster, Labels(on_map(shapes), position_error=error), **options)


@pytest.fixture
def scores():
    return np.random.default_rng(0).standard_normal((100, 100))


@pytest.mark.parametrize("tile_pixels", [None, 300])
@pytest.mark.parametrize("decimals", [0, 6])
def test_nauc_and_auc_agree_with_other_code(shared, tmp_path, scores, tile_pixels, decimals):
    truth = rasterize(zip(BOXES, range(2, 8)), scores.shape, fill=1)
    scores = (scores + 0.25 * (truth - 1)).round(decimals)  # with no decimals, most are ties
    scoring = scored(tmp_path, scores, BOXES, false_alarm_limit=5, tile_pixels=tile_pixels).scoring
    reference = runpy.run_path(shared("../tools/score_tasks.py"))["nauc"]
    assert 0.1 < scoring.nauc < 0.9
    assert scoring.nauc == pytest.approx(reference(scores, truth, 0.05))
    assert scoring.auc == pytest.approx(roc_auc_score(truth.ravel() > 1, scores.ravel()))
    assert scoring.hectares == pytest.approx((100 * 100 - 36) * 4e-4)


def test_a_point_is_found_within_the_position_error(tmp_path, scores, log):
    scores[20, 20], scores[70, 70] = 9, 8
    points = [shapely.Point(22.5, 20.5), shapely.Point(70.5, 70.5)]  # the first is 4 m off
    exact = scored(tmp_path, scores, points, progress=log.progress).targets
    assert exact["status"].tolist() == ["missed", "found"]
    assert exact.loc[1, ["false_px", "false_det"]].tolist() == [1, 1]
    assert log.warned("Targets missed: feature 0.")
    near = scored(tmp_path, scores, points, error=4).scoring
    assert (near.nauc, near.auc) == (1, 1)


def test_a_large_false_alarm_is_many_pixels_but_one_detection(tmp_path, scores):
    scores[40:44, 40:45], scores[70, 70] = 12, 8
    result = scored(tmp_path, scores, [shapely.Point(70.5, 70.5)])
    assert result.targets.loc[0, ["false_px", "false_det"]].tolist() == [20, 1]
    assert result.scoring.nauc == pytest.approx(1 - 20 / (0.005 * 9999))


def test_training_areas_are_left_out(tmp_path, scores):
    scores[15, 10], scores[10:14, 5:20], scores[63, 10] = 20, 15, 8
    assert scored(tmp_path, scores, BOXES[:2]).scoring.nauc == 0.5
    training = Labels(on_map([shapely.box(5, 10, 20, 20)]))
    result = scored(tmp_path, scores, BOXES[:2], training=training)
    assert result.targets["status"].tolist() == ["training", "found"]
    assert result.scoring.nauc == 1


def test_targets_off_the_map_are_named_and_left_out(tmp_path, scores, log):
    scores[15, 10], scores[60:70] = 9, np.nan
    result = scored(
        tmp_path, scores, [*BOXES[:2], shapely.Point(500, 5), None], progress=log.progress
    )
    assert result.targets["status"].tolist() == ["found", "not mapped", "not mapped"]
    assert result.scoring.nauc == 1
    assert log.warned("no valid pixel are left out: feature 1, 2.")
    assert log.warned("no geometry in the raster's CRS are left out: feature 3.")


def test_other_classes_of_the_truth_are_background(tmp_path, scores):
    scores[15, 10], scores[63, 10] = 9, 10
    raster = write_raster(tmp_path / "scores.tif", scores[..., None])
    truth = Labels(on_map(BOXES[:2], kind=["Brown", "green"]), "kind", "brown")
    assert score_map(raster, truth).targets["false_px"].to_dict() == {0: 1}


@pytest.mark.parametrize(
    ("shapes", "options", "message"),
    [
        ([shapely.Point(500, 5)], {}, "No target lies on a valid pixel.*Check the CRS"),
        ([None], {}, "no target with a geometry"),
        (BOXES, {"training": Labels(on_map(BOXES))}, "none is left to score"),
        (BOXES, {"error": 900}, "leaves no background"),
        (BOXES, {"false_alarm_limit": 0}, "false-alarm limit"),
    ],
)
def test_refusals(tmp_path, scores, shapes, options, message):
    with pytest.raises(BagsightError, match=message):
        scored(tmp_path, scores, shapes, **options)


@pytest.mark.parametrize(("error", "status"), [(None, "training"), (0, "found"), (4.5, "training")])
def test_rough_training_points_beside_exact_truth(tmp_path, scores, log, error, status):
    scores[20, 20], scores[70, 70] = 9, 8
    points = [shapely.Point(20.5, 20.5), shapely.Point(70.5, 70.5)]
    training = Labels(on_map([shapely.Point(22.5, 20.5)]), position_error=error)  # 4 m off
    result = scored(tmp_path, scores, points, training=training, progress=log.progress)
    assert result.targets["status"].tolist() == [status, "found"]
    assert bool(log.warned("No target lies in a training area")) == (error == 0)


def test_of_reviewed_detections_only_the_confirmed_are_truth(tmp_path, scores):
    raster = write_raster(tmp_path / "scores.tif", scores[..., None])
    truth = Labels(on_map(BOXES[:3], review=["rejected", "confirmed", None]))
    assert score_map(raster, truth).targets.index.tolist() == [1]
