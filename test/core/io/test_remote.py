"""Rasters on a server: their signatures reach no file, and a change in them is seen."""

import json
import logging
import os
import sys
import traceback

import numpy as np
import pytest
import rasterio
from bagsight import (
    BagsightError,
    LearnOptions,
    detection_map,
    detection_maps,
    find_targets,
    import_product,
    learn_signature,
)
from bagsight.test.faults import contents
from bagsight.test.scenes import WAVELENGTHS, read_map
from bagsight.test.server import serving

MEAN = LearnOptions("mean")
SIGNED = "?se=2030&code=a.HUSH.b"


@pytest.fixture
def site(tmp_path):
    with serving(tmp_path) as address:
        yield address


def assert_no_secret(folder):
    files = contents(folder)
    assert [name for name, content in files.items() if b"HUSH" in name.encode() + content] == []


def test_a_vrt_of_a_signed_item_has_no_signature_and_outlives_it(planted, site, tmp_path):
    assets = {}
    for band in range(3):
        planted.variant(f"b{band}.tif", planted.cube[..., band : band + 1], None)
        about = [{"center_wavelength": WAVELENGTHS[band] / 1000}]
        assets[f"b{band}"] = {"href": f"{site}/b{band}.tif{SIGNED}", "eo:bands": about}
    (item := tmp_path / "item.json").write_text(json.dumps({"stac_version": "1", "assets": assets}))
    for _ in range(2):
        import_product(item, tmp_path / "out/scene.vrt")
    assert_no_secret(tmp_path / "out")
    for band in range(3):
        (tmp_path / f"b{band}.tif").unlink()
    with rasterio.open((tmp_path / "out").rename(tmp_path / "moved") / "scene.vrt") as file:
        assert np.moveaxis(file.read(), 0, -1) == pytest.approx(planted.cube[..., :3])
        assert float(file.tags(2)["wavelength"]) == WAVELENGTHS[1]


def test_no_output_names_a_signature(planted, site, tmp_path):
    planted.variant("far.tif", planted.cube)
    raster, out = f"/vsicurl/{site}/far.tif{SIGNED}", tmp_path / "out"
    files = {"output_map": out / "m.tif", "output_model": out / "m.json", "report": out / "r.html"}
    found = find_targets(raster, planted.labels, MEAN, more_rasters=[planted.raster], **files)
    (outcome,) = detection_maps([raster], found.model, out)
    assert (outcome.status, outcome.output.name) == ("mapped", "far_map.tif")
    assert "HUSH" not in found.detections.to_csv()
    assert_no_secret(out)


def test_neither_gdals_warnings_nor_a_traceback_has_a_signature(planted, site, tmp_path, caplog):
    planted.variant("cut.tif", planted.cube)
    os.truncate(tmp_path / "cut.tif", 3000)
    with caplog.at_level(logging.INFO), pytest.raises(BagsightError) as caught:
        learn_signature(f"/vsicurl/{site}/cut.tif{SIGNED}", planted.labels, MEAN)
    told = traceback.format_exception(caught.type, caught.value, caught.tb)
    assert "cut.tif" in caplog.text
    assert "HUSH" not in caplog.text + "".join(told)


@pytest.mark.skipif(sys.platform == "win32", reason="there, a remote raster is always mapped anew")
def test_a_finished_map_is_kept_only_while_the_remote_file_is_the_same(planted, site, tmp_path):
    model, path = learn_signature(planted.raster, planted.labels, MEAN), tmp_path / "map.tif"
    planted.variant("far.tif", planted.cube)
    os.utime(tmp_path / "far.tif", (0, 10**9))

    def run():
        return detection_map(f"/vsicurl/{site}/far.tif", model, path, skip_finished=True)

    assert [run(), run()] == [True, False]
    changed = planted.variant("far.tif", planted.cube[::-1])
    assert [run(), run()] == [True, False]
    assert read_map(path) == pytest.approx(detection_map(changed, model), abs=1e-5)
