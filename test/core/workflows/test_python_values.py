"""Values as a Python user gives them, and what the log says of the position error."""

import numpy as np
import pytest
import shapely
from bagsight import (
    BagsightError,
    Labels,
    LearnOptions,
    RasterSource,
    abundance_maps,
    apply_emil,
    detection_map,
    extract_detections,
    find_targets,
    learn_signature,
    read_model,
    score_map,
    train_emil,
)
from bagsight.core.io.labels.classes import NEGATIVE, read_classes
from bagsight.test.scenes import SPECTRA, WAVELENGTHS, on_map, read_map

TWO = [shapely.Point(0, 0), shapely.Point(1, 1)]


@pytest.fixture
def gps(planted):
    return on_map([shapely.Point(c + 0.5, r + 0.5) for r, c in planted.LABELLED])


@pytest.mark.parametrize(
    ("values", "wanted"),
    [
        ((0, 1), 0),
        ((0.0, 1.0), np.int64(0)),
        ((0, 1), 0.0),
        (("0", "1"), 0),
        ((False, True), False),
        ((False, True), 0),
        (("1.1", "1.10"), "1.1"),
        (("1.10", "1.1"), "1.10"),
        (("1.1", "1.10"), 1.1),
        (("01", "1"), "01"),
        (("1e3", "1000"), "1e3"),
        (("7.0", "8.0"), 7),
    ],
)
def test_the_positive_value_picks_its_own_class(values, wanted):
    numbers = read_classes(Labels(on_map(TWO, kind=values), "kind", wanted)).numbers
    positive, negative = numbers >= 0, numbers == NEGATIVE
    assert (positive.tolist(), negative.tolist()) == ([True, False], [False, True])


def test_classes_that_are_equal_as_numbers_are_named(log):
    features = on_map(TWO, kind=["1.1", "1.10"])
    read_classes(Labels(features, "kind", "1.1"))
    assert log.warned("are negative: 1.10")
    with pytest.raises(BagsightError, match=r"nearest values are: 1\.1, 1\.10"):
        read_classes(Labels(features, "kind", "1.100"))


def test_a_repeated_index_changes_nothing(planted, tmp_path):
    shapes = [*planted.boxes, shapely.box(14, 10, 20, 38), shapely.box(26, 0, 34, 24)]
    features, tables = on_map(shapes, kind=[1, 1, 1, 1, 0, 0]), []
    rejected = on_map([shapely.box(1, 1, 2, 2), shapely.box(1, 20, 2, 21)], review=["rejected"] * 2)
    for index in (range(6), [7, 7, 8, 8, 7, 7]):
        bags = features.set_axis(index)
        labels = Labels(bags, "kind", reviewed=rejected.set_axis(index[:2]))
        outputs = {"report": tmp_path / "a.html", "write_bags": tables.append}
        found = find_targets(planted.raster, labels, output_map=tmp_path / "a.tif", **outputs)
        assert len(found.model.rejected) == 2
        learn_signature(planted.raster, labels, LearnOptions("mi-ace"), **outputs)
        model = train_emil(planted.raster, labels, **outputs).model
        tables.append(apply_emil(planted.raster, model, bags=bags))
        tables.append(extract_detections(tmp_path / "a.tif", labels=labels))
        truth, training = Labels(bags, "kind"), Labels(bags[:1])
        scored = score_map(tmp_path / "a.tif", truth, training=training, report=tmp_path / "b.html")
        tables.append(scored.targets)
    assert len(tables) == 12
    for plain, repeated in zip(tables[:6], tables[6:]):
        assert plain.reset_index(drop=True).equals(repeated.reset_index(drop=True))


@pytest.mark.parametrize("job", [learn_signature, train_emil, find_targets])
def test_points_with_no_stated_error_get_that_of_a_gps(planted, gps, log, job):
    job(planted.raster, Labels(gps), progress=log.progress)
    assert log.said("within 5 m (2.5 pixels) of each point")


@pytest.mark.parametrize("job", [learn_signature, train_emil, find_targets])
@pytest.mark.parametrize(
    ("metres", "text"), [(None, "5 m (2.5 pixels)"), (2, "2 m (1 pixel)"), (0, "0 m (0 pixels)")]
)
def test_log_and_report_give_the_error_in_both_units(planted, gps, log, job, metres, text):
    report = planted.folder / "a.html"
    job(planted.raster, Labels(gps, position_error=metres), report=report, progress=log.progress)
    assert log.said(text)
    assert text in report.read_text()


@pytest.mark.parametrize(
    "bands",
    [[1, 2, 21], (range(1, 3), "2400 nm"), np.array([21, 2, 1]), {1.0, 2.0, 21.0}, ["1-2", 21]],
)
def test_bands_to_exclude_may_be_a_sequence(planted, tmp_path, bands):
    options = LearnOptions("mi-ace", exclude_bands=bands)
    learn_signature(planted.raster, planted.labels, options, output=tmp_path / "a.json")
    train_emil(planted.raster, planted.labels, exclude_bands=bands, output=tmp_path / "b.json")
    for name in ("a.json", "b.json"):
        assert read_model(tmp_path / name).bands.numbers.tolist() == [*range(3, 21)]


@pytest.mark.parametrize("bands", [[0], 22, [(1, 2)], [True, False], [1.5], [None]])
def test_what_is_no_band_number_is_refused(planted, bands):
    with pytest.raises(BagsightError, match="bands to exclude"):
        learn_signature(planted.raster, planted.labels, LearnOptions(exclude_bands=bands))


def test_wavelengths_widths_and_spectra_may_be_numbers(planted, tmp_path, log):
    path = planted.variant("plain.tif", planted.cube, None).path
    raster = RasterSource(path, wavelengths=WAVELENGTHS, widths=90)
    bands = learn_signature(raster, planted.labels, LearnOptions("mean")).bands
    assert (bands.wavelengths.tolist(), set(bands.widths)) == (WAVELENGTHS.tolist(), {90})

    library, output = tmp_path / "library.csv", tmp_path / "a.tif"
    table = np.column_stack([WAVELENGTHS, *SPECTRA[::-1]])
    np.savetxt(library, table, delimiter=",", header="nm,soil,grass,road,tarp", comments="")
    detection_map(raster, library, output, spectrum=4, exclude_bands=3, progress=log.progress)
    assert log.said("'tarp'")
    assert log.said("on 20 bands")
    assert read_map(output)[planted.HIDDEN[3]] > 0.9
    for spectra in ([4, "soil"], "tarp | #1", np.array([4, 1])):
        assert abundance_maps(raster, library, output, spectra=spectra)[:2] == ["tarp", "soil"]


def test_none_chooses_no_spectrum(planted, model, tmp_path, caplog):
    detection_map(planted.raster, model, tmp_path / "a.tif", spectrum=None)
    abundance_maps(planted.raster, model, tmp_path / "b.tif", spectra=None)
    assert "ignored" not in caplog.text
    abundance_maps(planted.raster, model, tmp_path / "b.tif", spectra=1)
    assert "ignored" in caplog.text
