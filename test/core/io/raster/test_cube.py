"""Arrays, and any other cube, serve every job as a file does."""

import numpy as np
import pytest
import rasterio
import shapely
from bagsight import (
    ArrayCube,
    BagsightError,
    Cube,
    Labels,
    abundance_maps,
    apply_emil,
    detection_map,
    detection_maps,
    extract_detections,
    find_targets,
    learn_signature,
    score_map,
    train_emil,
)
from bagsight.core.data.bands import Bands
from bagsight.core.io.raster import cube as cubes
from bagsight.core.io.raster.grid import Grid
from bagsight.test.scenes import CRS, GRID, WAVELENGTHS, on_map, read_map
from rasterio.transform import Affine

UNPLACED = Affine.scale(1, -1)


@pytest.fixture
def array(planted):
    return np.moveaxis(planted.cube, -1, 0)


def test_every_job_takes_a_bare_array(planted, array, model, tmp_path):
    labels = Labels(on_map(planted.boxes, UNPLACED))
    assert learn_signature(array, labels).spectrum == pytest.approx(model.spectrum)
    found = find_targets(array, labels, output_map=tmp_path / "a.tif", report=tmp_path / "a.html")
    assert planted.found_in(tmp_path / "a.tif")
    places = {(r + 0.5, c + 0.5) for r, c in planted.LABELLED + planted.HIDDEN}
    assert {(-row.y, row.x) for row in found.detections[:8].itertuples()} == places

    apply_emil(array, train_emil(array, labels).model, tmp_path / "b.tif")
    assert planted.found_in(tmp_path / "b.tif")
    abundance_maps(array, model, tmp_path / "c.tif")
    assert planted.found_in(tmp_path / "c.tif")

    scores = read_map(tmp_path / "a.tif")
    assert extract_detections(scores, model=found.model)["score"].equals(found.detections["score"])
    truth = Labels(on_map([shapely.Point(x, y) for y, x in places], UNPLACED))
    assert score_map(scores[None], truth).scoring.nauc == 1


def test_a_campaign_numbers_its_arrays_and_knows_when_one_changes(array, model, tmp_path):
    def statuses(*arrays):
        return {one.output.name: one.status for one in detection_maps(arrays, model, tmp_path)}

    assert statuses(array, array) == {"array_1_map.tif": "mapped", "array_2_map.tif": "mapped"}
    assert [*statuses(array, array[:, ::-1]).values()] == ["skipped", "mapped"]
    assert [*statuses(array.reshape(len(array), 4, -1)).values()] == ["mapped"]


def test_a_campaign_takes_an_array_of_paths_but_not_one_of_pixels(planted, array, model, tmp_path):
    (outcome,) = detection_maps(np.sort([planted.raster.path]), model, tmp_path / "maps")
    assert planted.found_in(outcome.output)
    with pytest.raises(BagsightError, match="Give a list"):
        detection_maps(array, model, tmp_path)


@pytest.mark.parametrize("background", ["model", "scene"])
def test_an_array_maps_as_its_file_does(planted, model, tmp_path, background):
    planted.cube[3, :9], planted.cube[20, 5, 7] = 0, np.nan
    raster = planted.variant("gaps.tif", planted.cube)
    masked = np.ma.masked_invalid(np.moveaxis(planted.cube, -1, 0))
    masked.data[masked.mask] = 7
    cube = ArrayCube(masked, GRID, CRS, wavelengths=WAVELENGTHS / 1000)
    for name, source in (("file.tif", raster), ("array.tif", cube)):
        detection_map(source, model, tmp_path / name, background=background, block_pixels=300)
    assert np.isnan(read_map(tmp_path / "array.tif")).sum() == 10
    np.testing.assert_allclose(
        *(read_map(tmp_path / n) for n in ("file.tif", "array.tif")), 0, 1e-6
    )
    with rasterio.open(tmp_path / "array.tif") as file:
        assert (file.crs, file.transform) == (CRS, GRID)


def test_an_array_maps_on_a_cluster(planted, array, model, client, tmp_path):
    detection_map(array, model, tmp_path / "a.tif", client=client, block_pixels=100)
    assert planted.found_in(tmp_path / "a.tif")


@pytest.mark.parametrize(
    ("raster", "cause"),
    [
        (np.ones(5), "shape"),
        (np.ones((2, 3, 4, 5)), "shape"),
        (np.ones((3, 0, 4)), "shape"),
        (np.ones((3, 4, 5), complex), "real numbers"),
        (np.ones((4, 5)), "two bands"),
        (np.ones((3000, 2, 2)), "limit"),
        ([[1, 2]], "not a list"),
    ],
)
def test_what_is_no_raster_is_refused(planted, raster, cause):
    with pytest.raises(BagsightError, match=cause):
        learn_signature(raster, planted.labels)


class Clouded(Cube):
    """Rows, columns and bands in a .npy file, with a cloud over the first three columns."""

    def __init__(self, path):
        self.values = np.load(path)
        rows, columns, count = self.values.shape
        self.grid, self.bands = Grid(columns, rows, GRID), Bands(count, np.arange(count) + 1)

    def read(self, window):
        valid = np.indices(self.values.shape[:2])[1] >= 3
        return self.values[window.toslices()], valid[window.toslices()]


def test_a_new_kind_of_file_needs_only_a_grid_bands_and_read(planted, tmp_path):
    np.save(tmp_path / "cube.npy", planted.cube)
    function = cubes.opener(lambda s: Clouded(s.path) if s.path.endswith(".npy") else None)
    try:
        find_targets(tmp_path / "cube.npy", planted.labels, output_map=tmp_path / "a.tif")
    finally:
        cubes.OPENERS.remove(function)
    assert planted.found_in(tmp_path / "a.tif")
    assert np.isnan(read_map(tmp_path / "a.tif")).all(axis=0).nonzero()[0].tolist() == [0, 1, 2]


def test_a_job_opens_its_raster_once(planted, tmp_path, monkeypatch):
    opened, real = [], rasterio.open
    monkeypatch.setattr(rasterio, "open", lambda *a, **k: opened.append(a[0]) or real(*a, **k))
    find_targets(planted.raster, planted.labels, report=tmp_path / "a.html")
    assert opened.count(planted.raster.path) == 1
