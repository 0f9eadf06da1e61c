"""Rasters that QGIS cannot load as they are named, and what the user adds to one."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from bagsight.core.io.model_file import read_model
from bagsight.processing_provider.provider import ALGORITHMS
from bagsight.test.rasters import write_envi, write_hdf, write_zip
from bagsight.test.scenes import WAVELENGTHS, read_map
from qgis.core import (
    QgsApplication,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProperty,
    QgsRasterLayer,
)


@pytest.fixture
def checked(run, project):
    """Check the parameters and then run, as `processing.run` and the dialog do."""

    def checked(name, feedback=None, **parameters):
        algorithm = QgsApplication.processingRegistry().createAlgorithmById(f"bagsight:{name}")
        context = QgsProcessingContext()
        context.setProject(project)
        accepted, message = algorithm.checkParameterValues(parameters, context)
        if not accepted:
            raise QgsProcessingException(message)
        return run(algorithm, feedback, **parameters)

    return checked


@pytest.fixture
def files(planted, tmp_path):
    data = write_envi(tmp_path / "a.img", planted.cube, wavelength=WAVELENGTHS)
    write_zip(tmp_path / "envi.zip", data, tmp_path / "a.hdr")
    write_zip(tmp_path / "tiff.zip", Path(planted.raster.path))
    write_zip(tmp_path / "both.zip", data, tmp_path / "a.hdr", Path(planted.raster.path))
    axes = {"wavelength": WAVELENGTHS, "y": 4_999_999.0 - 2 * np.arange(40)}
    axes["x"] = 500_001.0 + 2 * np.arange(50)
    write_hdf(tmp_path / "a.nc", "cube", np.moveaxis(planted.cube, -1, 0), axes)
    os.truncate(write_envi(tmp_path / "stub.img", planted.cube), 100)
    os.truncate(write_envi(tmp_path / "cut.img", planted.cube), 300_000)
    return tmp_path


@pytest.mark.parametrize(
    "name",
    [
        "{}/a.hdr",
        "{}/envi.zip",
        "{}/tiff.zip",
        "/vsizip/{}/both.zip/a.img",
        'NETCDF:"{}/a.nc":cube',
    ],
)
def test_a_header_an_archive_or_a_subdataset_serves(checked, job, planted, files, name):
    model = checked("learnsignature", **job | {"INPUT": str(files / "a.hdr"), "METHOD": "mi-ace"})
    inputs = {"INPUT": name.format(files), "MODEL": model["OUTPUT"], "OUTPUT": f"{files}/map.tif"}
    assert planted.found_in(checked("detectionmap", **inputs)["OUTPUT"])


@pytest.mark.parametrize("wrap", [str, QgsProperty.fromValue, QgsRasterLayer])
@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("a.nc", 'container.* Open one of its subdatasets: NETCDF:".*a.nc":cube'),
        ("stub.img", "cut short.* Copy it again"),
        ("cut.hdr", "cut short.* Copy it again"),
        ("both.zip", "2 rasters. Give one of"),
        ("gone.tif", "No such file.* Check the name"),
    ],
)
def test_a_refusal_has_the_cause_and_the_remedy(checked, job, files, name, message, wrap):
    with pytest.raises(QgsProcessingException, match=message):
        checked("learnsignature", **job | {"INPUT": wrap(str(files / name))})


@pytest.mark.parametrize("name", ["INPUT", "BAGS"])
def test_qgis_still_checks_the_parameters(checked, job, files, name):
    with pytest.raises(QgsProcessingException, match=f"Could not load source layer for {name}"):
        checked("learnsignature", **job | {"INPUT": str(files / "a.hdr")} | {name: None})


def test_the_command_line_takes_a_header_and_refuses_a_container(job, files):
    def learn(name):
        inputs = job | {"INPUT": files / name, "METHOD": "mean"}
        command = ["qgis_process", "run", "bagsight:learnsignature", "--"]
        command += [f"{key}={value}" for key, value in inputs.items()]
        return subprocess.run(command, capture_output=True, text=True, timeout=120)

    assert learn("a.hdr").returncode == 0
    assert read_model(job["OUTPUT"]).bands.wavelengths == pytest.approx(WAVELENGTHS)
    refused = learn("a.nc")
    assert refused.returncode != 0
    assert "Open one of its subdatasets" in refused.stdout + refused.stderr
    assert "Traceback" not in refused.stdout + refused.stderr


def test_every_algorithm_that_reads_spectra_takes_wavelengths():
    find = QgsApplication.processingRegistry().algorithmById
    names = [algorithm.NAME for algorithm in ALGORITHMS]
    taking = {n for n in names if find(f"bagsight:{n}").parameterDefinition("WAVELENGTHS")}
    of_maps = {"extractdetections", "score", "drawsample", "estimate"}
    assert set(names) - taking == {*of_maps, "examplescene", "importproduct"}


def test_typed_wavelengths_and_widths_reach_the_model(checked, job, planted):
    bare = planted.variant("bare.tif", planted.cube, None).path
    typed = {"WAVELENGTHS": ", ".join(map(str, WAVELENGTHS / 1000)), "BAND_WIDTHS": "12"}
    checked("learnsignature", **job | typed | {"INPUT": bare, "METHOD": "mean"})
    bands = read_model(job["OUTPUT"]).bands
    assert bands.wavelengths == pytest.approx(WAVELENGTHS)
    assert bands.widths == pytest.approx([12] * 21)


def test_nodata_that_is_switched_off_on_the_layer_is_data(checked, job, planted, project, tmp_path):
    planted.cube[20, 20, 2] = planted.cube[21, 21, 3] = 0.25
    path = planted.variant("a.tif", planted.cube, nodata=0.25).path
    raster, feedback = project.addMapLayer(QgsRasterLayer(path, "scene")), QgsProcessingFeedback()
    raster.dataProvider().setUseSourceNoDataValue(3, False)
    checked("learnsignature", feedback, **job | {"INPUT": raster.id(), "METHOD": "mean"})
    checked("detectionmap", INPUT=raster.id(), MODEL=job["OUTPUT"], OUTPUT=f"{tmp_path}/map.tif")
    assert np.argwhere(np.isnan(read_map(tmp_path / "map.tif"))).tolist() == [[21, 21]]
    assert "switched off on the layer" in feedback.textLog()
