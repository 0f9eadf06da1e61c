"""The job on real scenes from the research data."""

import json

import geopandas
import numpy as np
import pytest
from bagsight.core.data.options import LearnOptions, Limit
from bagsight.core.data.sources import Labels, RasterSource
from bagsight.core.workflows import detection_map, find_targets, learn_signature
from bagsight.test.scenes import read_map
from scipy import ndimage


@pytest.mark.parametrize(
    ("task", "scene", "dead_bands"),
    [("enmap_potsdam_implant_2", "enmap_potsdam_implanted", 6), ("sandiego_a_b", "sandiego_a", 0)],
)
@pytest.mark.parametrize("method", ["auto", "efumi"])
def test_every_target_is_found(shared, tmp_path, method, task, scene, dead_bands):
    raster = RasterSource(str(shared(f"tasks/scenes/{scene}.tif")))
    labels = Labels(geopandas.read_file(shared(f"tasks/{task}/bags.gpkg")), "label")
    model = learn_signature(raster, labels, LearnOptions(method))
    assert model.fit.converged
    assert model.bands.total - len(model.bands) == dead_bands

    detection_map(raster, model, tmp_path / "map.tif")
    scores, truth = read_map(tmp_path / "map.tif"), read_map(shared(f"tasks/{task}/truth.tif"))
    assert np.isfinite(scores[truth > 0]).mean() > 0.999  # EnMAP has three all-zero pixels
    peaks = ndimage.maximum(scores, truth, np.unique(truth[truth > 1]))
    assert min(peaks) > np.nanquantile(scores[truth == 1], 0.999)


def test_a_drifting_fit_is_stopped_with_a_warning_and_recorded(shared, tmp_path, log):
    raster = RasterSource(str(shared("tasks/scenes/enmap_potsdam_implanted.tif")))
    labels = Labels(geopandas.read_file(shared("tasks/enmap_potsdam_implant_4/bags.gpkg")), "label")
    learn_signature(
        raster, labels, LearnOptions("efumi"), output=tmp_path / "model.json", progress=log.progress
    )
    assert log.warned("drift away from the positive bags")
    fit = json.loads((tmp_path / "model.json").read_text())["fit"]
    assert (fit["converged"], fit["ending"]) == (False, "drift")


@pytest.mark.parametrize("error", [None, 2.5, 8])
def test_green_and_brown_cloths_are_both_found_at_any_position_error(shared, error):
    raster, points = (
        shared("gulfport/crop.img"),
        geopandas.read_file(shared("gulfport/targets.gpkg")),
    )
    found = find_targets(raster, Labels(points, position_error=error), limit=Limit(top_n=10))
    assert len(found.model.detector.spectra) == 2
    whole = points[points["Targets_Size"] >= 1][1:].to_crs(found.detections.crs)  # one is cut off
    assert whole.distance(found.detections.union_all()).max() < 2.5


@pytest.mark.parametrize("material", ["bitumen", "blue_fabric"])
def test_bags_that_share_a_second_panel_are_warned_of(shared, log, material):
    labels = Labels(geopandas.read_file(shared(f"tasks/hysu_{material}/bags.gpkg")), "label")
    learn_signature(shared("tasks/scenes/hysu.tif"), labels, progress=log.progress)
    assert log.warned("more than one rare thing") == (material == "bitumen")
