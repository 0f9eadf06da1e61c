"""A view that overrides only `read` is right in every job, in threads and on a cluster."""

import pickle
import sys
from types import ModuleType

import numpy as np
import pytest
from bagsight import (
    ArrayCube,
    BagsightError,
    LearnOptions,
    MaskedCube,
    abundance_maps,
    detection_map,
    find_anomalies,
    find_targets,
    learn_signature,
)
from bagsight.core.data.sources import RasterSource
from bagsight.core.io.raster.cube import View
from bagsight.core.io.raster.gdal_cube import GdalCube
from bagsight.core.io.raster.scene import open_cube
from bagsight.test.core.io.raster.toy_views import Dates, Smoothed
from bagsight.test.scenes import CRS, GRID, WAVELENGTHS, read_map, write_raster
from scipy.ndimage import uniform_filter1d
from threadpoolctl import threadpool_limits

PACKED = {"tiled": True, "blockxsize": 16, "blockysize": 16, "compress": "deflate"}
MI_ACE = LearnOptions("mi-ace")


def as_array(values, **options):
    return ArrayCube(np.moveaxis(values, -1, 0), GRID, CRS, **options)


@pytest.fixture
def smoothed(planted):
    """A view of a file, and an array of the values that it should show."""
    with open_cube(planted.variant("packed.tif", planted.cube, **PACKED)) as cube:
        values = uniform_filter1d(cube.read(cube.grid.window)[0], 3, axis=-1)
        yield Smoothed(cube), as_array(values, wavelengths=WAVELENGTHS)


def test_every_job_sees_the_view(planted, model, smoothed, tmp_path):
    def results(cube):
        found = find_targets(cube, planted.labels, report=tmp_path / "report.html")
        abundance_maps(cube, model, tmp_path / "shares.tif")
        return [
            found.model.spectrum,
            found.detections["score"],
            find_anomalies(cube)["score"],
            read_map(tmp_path / "shares.tif"),
            detection_map(cube, model, exclude_bands="2-4"),  # which are smoothed in first
            detection_map(MaskedCube(cube, mask=np.eye(40, 50)), model),
        ]

    view, array = smoothed
    for ours, right in zip(results(view), results(array)):
        np.testing.assert_allclose(ours, right, atol=1e-6)


def test_so_do_threads_and_a_cluster(model, smoothed, client, tmp_path):
    view, array = smoothed
    right = detection_map(array, model)
    with threadpool_limits(3):
        np.testing.assert_allclose(detection_map(view, model, block_pixels=256), right, atol=1e-6)
    detection_map(view, model, tmp_path / "a.tif", client=client, block_pixels=256)
    np.testing.assert_allclose(read_map(tmp_path / "a.tif"), right, atol=1e-6)


def test_a_view_that_the_workers_cannot_import_is_refused(
    planted, model, client, tmp_path, monkeypatch
):
    module = ModuleType("only_here")
    module.Local = type("Local", (View,), {"__module__": module.__name__})
    monkeypatch.setitem(sys.modules, module.__name__, module)
    with open_cube(planted.raster) as cube, pytest.raises(BagsightError, match="only_here"):
        detection_map(module.Local(cube), model, tmp_path / "a.tif", client=client)


def test_a_view_may_join_several_files(planted):
    later = np.sqrt(np.abs(planted.cube[::-1, :, :5]))
    with (
        open_cube(planted.variant("first.tif", planted.cube, **PACKED)) as first,
        open_cube(planted.variant("later.tif", later, None, **PACKED)) as second,
        threadpool_limits(3),
    ):
        both = pickle.loads(pickle.dumps(Dates(first, second)))
        model = learn_signature(both, planted.labels, MI_ACE)
        scores = detection_map(both, model, block_pixels=256)
    right = detection_map(as_array(np.dstack([planted.cube, later])), model)
    np.testing.assert_allclose(scores, right, atol=1e-5)


class Flipped:
    def read(self, window):
        values, valid = super().read(window)
        return values[..., ::-1], valid


class FlippedFile(Flipped, GdalCube):
    pass


class FlippedMask(Flipped, MaskedCube):
    pass


@pytest.mark.parametrize("kind", [FlippedFile, FlippedMask])
def test_no_inherited_shortcut_bypasses_a_new_read(planted, kind):
    with kind(planted.raster) as cube:
        spectrum = learn_signature(cube, planted.labels, LearnOptions("mean")).spectrum
    plain = learn_signature(planted.raster, planted.labels, LearnOptions("mean")).spectrum
    assert spectrum == pytest.approx(plain[::-1])


def test_the_map_of_a_file_is_not_taken_for_that_of_its_view(planted, model, tmp_path):
    def is_mapped(cube):
        return detection_map(cube, model, tmp_path / "a.tif", skip_finished=True)

    with open_cube(planted.raster) as cube:
        assert is_mapped(cube)
        assert not is_mapped(View(cube))
        assert is_mapped(Smoothed(cube))


def test_a_score_of_zero_stays_a_score_in_a_view(tmp_path):
    path = write_raster(tmp_path / "a.tif", np.zeros((4, 5, 1), "f4")).path
    with open_cube(RasterSource(path), holds_spectra=False) as cube:
        assert Smoothed(cube).read(cube.grid.window)[1].all()
