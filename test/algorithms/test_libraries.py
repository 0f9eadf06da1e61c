"""Spectral libraries in place of a model, and models on other rasters, through Processing."""

import numpy as np
import pytest
import rasterio
from bagsight.test.scenes import SPECTRA, WAVELENGTHS, read_map
from qgis.core import QgsProcessingException, QgsProcessingFeedback
from spectral.io import envi


@pytest.fixture
def inputs(planted, tmp_path):
    """A library in percent and micrometres, with the target last."""
    names = [f"ground {k}" for k in range(1, len(SPECTRA))] + ["Blue tarp"]
    table = np.column_stack([WAVELENGTHS / 1000, 100 * np.roll(SPECTRA, -1, axis=0).T])
    np.savetxt(tmp_path / "field.csv", table, delimiter=";", header=";".join(["µm", *names]))
    library = tmp_path / "field.csv"
    return {"INPUT": planted.raster.path, "MODEL": library, "OUTPUT": tmp_path / "map.tif"}


def test_a_spectrum_is_mapped_by_a_part_of_its_name(run, planted, inputs):
    assert planted.found_in(run("detectionmap", **inputs, SPECTRUM="TARP")["OUTPUT"])


def test_with_no_choice_the_spectra_are_listed(run, inputs):
    with pytest.raises(QgsProcessingException, match=r"Choose one.*#1 ground 1.*Blue tarp"):
        run("detectionmap", **inputs)
    assert not inputs["OUTPUT"].exists()


def test_some_spectra_are_unmixed(run, inputs):
    with rasterio.open(run("unmix", **inputs, SPECTRA="tarp | #1 |ground 2")["OUTPUT"]) as maps:
        assert maps.descriptions == ("Blue tarp", "ground 1", "ground 2", "residual")


def test_a_scale_and_excluded_bands_are_heeded(run, inputs):
    feedback = QgsProcessingFeedback()
    run("detectionmap", feedback, **inputs, SPECTRUM="tarp", SCALE=50, EXCLUDE_BANDS="1-3")
    assert "multiplied by 0.02," in feedback.textLog()
    assert "on 18 bands" in feedback.textLog()


def test_an_exported_library_maps_as_its_model_does(run, job, inputs, tmp_path):
    learned = run("learnsignature", **job, METHOD="efumi", OUTPUT_SPECTRA=tmp_path / "地 1.sli")
    assert envi.open(tmp_path / "地 1.hdr", learned["OUTPUT_SPECTRA"]).names[0] == "target"
    maps = [
        read_map(run("detectionmap", **inputs | {"MODEL": model}, BACKGROUND="scene")["OUTPUT"])
        for model in (learned["OUTPUT"], learned["OUTPUT_SPECTRA"])
    ]
    np.testing.assert_allclose(*maps, atol=1e-5)
