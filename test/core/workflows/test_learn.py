import csv
import json

import numpy as np
import pytest
from bagsight.core.data.options import EfumiOptions, LearnOptions
from bagsight.core.errors import BagsightError, Cancelled
from bagsight.core.solvers.learners import methods
from bagsight.core.workflows import detection_map, learn_signature
from bagsight.test.scenes import SPECTRA, WAVELENGTHS, Log, angle


def columns(path):
    with open(path, newline="") as file:
        return {name: np.array(values, float) for name, *values in zip(*csv.reader(file))}


@pytest.mark.parametrize("method", methods())
def test_rough_polygons_lead_to_the_hidden_targets(planted, tmp_path, log, method):
    model = learn_signature(
        planted.raster, planted.labels, LearnOptions(method), progress=log.progress
    )
    assert (np.diff(log.bar) >= 0).all()
    assert (log.bar[0], log.bar[-1]) == (0, 1)
    detection_map(planted.raster, model, tmp_path / "map.tif")
    assert planted.found_in(tmp_path / "map.tif")
    assert log.warnings == []


def test_a_range_that_excludes_no_band_draws_a_warning(planted, log):
    options = LearnOptions("mean", exclude_bands="1, 3-5 um")
    learn_signature(planted.raster, planted.labels, options, progress=log.progress)
    assert log.warnings == ["'3-5 um' excludes no band: the raster has 21 bands, 400-2400 nm."]


def test_the_same_inputs_give_the_same_file(planted, tmp_path):
    for name in "ab":
        learn_signature(planted.raster, planted.labels, output=tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_spectra_are_physical_and_lack_the_excluded_bands(planted, tmp_path):
    options, path = (
        LearnOptions("efumi", exclude_bands="1, 2300-2500 nm"),
        tmp_path / "new folder/é.csv",
    )
    learn_signature(planted.raster, planted.labels, options, output_spectra=path)
    table = columns(path)
    assert list(table) == [
        "wavelength_nm",
        "target",
        "background_1",
        "background_2",
        "background_3",
    ]
    assert table["wavelength_nm"] == pytest.approx(WAVELENGTHS[1:-2])
    assert angle(table["target"], SPECTRA[0, 1:-2]) < 0.15
    assert table["target"].max() == pytest.approx(SPECTRA[0].max(), rel=0.15)


@pytest.mark.parametrize("method", [name for name in methods() if name != "mean"])
def test_every_learner_writes_a_spectrum_that_a_library_would_match(planted, tmp_path, method):
    path = tmp_path / "s.csv"
    learn_signature(planted.raster, planted.labels, LearnOptions(method), output_spectra=path)
    target = columns(path)["target"]
    assert np.argmin([angle(target, spectrum) for spectrum in SPECTRA]) == 0
    assert 0 < target.min() < target.max() < SPECTRA.max() * 1.05


def test_settings_for_another_method_draw_a_warning(planted, log):
    options = LearnOptions(efumi=EfumiOptions(beta=20))
    learn_signature(planted.raster, planted.labels, options, progress=log.progress)
    assert log.warnings == ["eFUMI's settings are ignored, since the method is 'auto'."]


def test_a_direction_is_written_as_a_spectrum(planted, tmp_path):
    raster, path = planted.variant("plain.tif", planted.cube, None), tmp_path / "s.csv"
    learn_signature(raster, planted.labels, LearnOptions("mi-smf"), output_spectra=path)
    assert columns(path)["band"] == pytest.approx(np.arange(21) + 1)
    assert columns(path)["target"] == pytest.approx(
        np.mean([planted.cube[p] for p in planted.LABELLED], 0)
    )


def test_non_convergence_is_a_warning_and_is_recorded(planted, tmp_path, log):
    options, path = (
        LearnOptions("efumi", efumi=EfumiOptions(max_iterations=2, tolerance=1e-9)),
        tmp_path / "m",
    )
    learn_signature(planted.raster, planted.labels, options, output=path, progress=log.progress)
    assert log.warned("did not converge in 2 iterations")
    fit = json.loads(path.read_text())["fit"]
    assert (fit["converged"], len(fit["history"])) == (False, 2)


@pytest.mark.parametrize("at", [0, 0.2, 0.35, 0.5, 1])
def test_a_cancel_stops_at_once_and_keeps_the_old_file(planted, tmp_path, at):
    path, log = tmp_path / "out/model.json", Log(cancel_at=at)
    path.parent.mkdir()
    path.write_text("old")
    with pytest.raises(Cancelled):
        learn_signature(planted.raster, planted.labels, output=path, progress=log.progress)
    assert sum(position >= at for position in log.bar) == 1
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("model", "spectra", "message"),
    [
        ("scene.tif", "s.csv", "overwrite an input"),
        ("same", "same", "overwrite another output"),
        ("m.json", "scene.tif/s.csv", "Cannot write .*s.csv"),
        (".", "s.csv", "not a file"),
    ],
)
def test_bad_outputs_are_refused_and_nothing_is_written(planted, tmp_path, model, spectra, message):
    with pytest.raises(BagsightError, match=message):
        learn_signature(
            planted.raster,
            planted.labels,
            output=tmp_path / model,
            output_spectra=tmp_path / spectra,
        )
    assert [file.name for file in tmp_path.iterdir()] == ["scene.tif"]


def test_unknown_method(planted):
    with pytest.raises(BagsightError, match="auto, efumi, mi-ace, mi-smf, mean"):
        learn_signature(planted.raster, planted.labels, LearnOptions("best"))
