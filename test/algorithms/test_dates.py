"""`DATES` through Processing: in every tool, for products, and beside further rasters."""

import shlex

import geopandas
import numpy as np
import pytest
import rasterio
from bagsight import read_model
from bagsight.processing_provider.provider import ALGORITHMS
from bagsight.test import deliveries
from bagsight.test.reports import Parsed
from bagsight.test.scenes import GRID, SPECTRA, WAVELENGTHS
from qgis.core import (
    QgsApplication,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
)
from rasterio.transform import Affine


@pytest.fixture
def later(planted):
    """A date with one new patch, on a grid of its own, and with no wavelengths."""
    image = planted.cube + np.random.default_rng(1).normal(0, 0.003, planted.cube.shape)
    image[20:25, 10:14] = SPECTRA[0]
    grid = GRID * Affine.scale(0.5)
    return planted.variant("later.tif", image.repeat(2, 0).repeat(2, 1), None, transform=grid).path


def algorithm(name):
    return QgsApplication.processingRegistry().algorithmById(f"bagsight:{name}")


def test_whatever_reads_spectra_takes_dates():
    for kind in ALGORITHMS:
        names = {one.name() for one in algorithm(kind.NAME).parameterDefinitions()}
        assert "DATES" in names or "WAVELENGTHS" not in names


def test_a_model_is_learned_on_dates_and_the_report_repeats_them(run, job, later, tmp_path):
    report = tmp_path / "report.html"
    run("learnsignature", **job, DATES=[job["INPUT"], later], METHOD="mean", REPORT=report)
    assert read_model(job["OUTPUT"]).bands.wavelengths == pytest.approx(np.tile(WAVELENGTHS, 2))
    assert f"DATES={later}" in shlex.split(Parsed(report).command)
    mapping = {"INPUT": job["INPUT"], "MODEL": job["OUTPUT"], "OUTPUT": tmp_path / "map.tif"}
    run("detectionmap", **mapping, DATES=later)
    with pytest.raises(QgsProcessingException, match="1 too few"):
        run("detectionmap", **mapping)
    with pytest.raises(QgsProcessingException, match="would overwrite an input"):
        run("detectionmap", **mapping | {"OUTPUT": later}, DATES=later)


def test_anomalies_with_dates_are_what_changed(run, job, later, tmp_path):
    run("anomalies", INPUT=job["INPUT"], DATES=[later], OUTPUT=tmp_path / "change.gpkg")
    assert geopandas.read_file(tmp_path / "change.gpkg")["pixels"].tolist() == [20]


def test_dates_as_further_rasters_stop_the_run_unless_they_are_meant(run, job, later):
    job |= {"MORE_INPUTS": [later], "METHOD": "mean"}
    with pytest.raises(QgsProcessingException, match=r"same ground.*DATES"):
        run("learnsignature", **job)
    with pytest.raises(QgsProcessingException, match="would lack them"):
        run("learnsignature", **job, DATES=[later])
    run("learnsignature", **job, NOT_DATES=True)


def test_products_of_two_sensors_are_stacked(run, tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
    first, before, _ = deliveries.sentinel2(tmp_path / "a")
    second, after, _ = deliveries.landsat(tmp_path / "b")
    job = {"INPUT": str(first), "DATES": [str(second)], "OUTPUT": str(tmp_path / "stack.tif")}
    assert algorithm("importproduct").checkParameterValues(job, QgsProcessingContext())[0]
    feedback = QgsProcessingFeedback()
    run("importproduct", feedback, **job, MASK_CLOUDS=False)
    with rasterio.open(job["OUTPUT"]) as file:
        assert file.read() == pytest.approx(np.vstack([before, after]), abs=1e-4)
    assert f"Date 2 is {second.name}, of 20" in feedback.textLog()
