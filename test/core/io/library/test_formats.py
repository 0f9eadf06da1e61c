import contextlib
import pickle

import numpy as np
import pytest
from bagsight.core.errors import BagsightError
from bagsight.core.io.library import read_library
from bagsight.core.workflows import detection_map
from bagsight.test import libraries
from bagsight.test.libraries import FORMATS, NAMES, VALUES, listed
from bagsight.test.scenes import WAVELENGTHS, Planted
from hypothesis import given, settings
from hypothesis import strategies as st
from spectral.io import envi

JUNK = [b"", b",", b";", b"\n", b'"', b"\0", b"\xff", b"e999", b"-", b"{", b"]", b"=", b"0", b"nan"]


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_spectrum_and_finds_the_targets(planted, tmp_path, name, log):
    path = FORMATS[name](tmp_path)
    spectrum = read_library(path).choose("tarp")
    order = np.argsort(spectrum.bands.wavelengths)
    assert spectrum.bands.wavelengths[order] == pytest.approx(WAVELENGTHS)
    assert spectrum.values[order] / spectrum.values.max() == pytest.approx(VALUES[0] / 0.6, 2e-3)
    detection_map(planted.raster, path, tmp_path / "m.tif", spectrum="TARP", progress=log.progress)
    assert planted.found_in(tmp_path / "m.tif")
    assert not log.warnings


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("DLR_HySU_SVC.lib", "DLR_HySU_SVC.hdr"),
        ("DLR_HySU_SVC_ASCII.txt", "DLR_HySU_SVC.hdr"),
        ("gamsberg_field_library", "gamsberg_field_library.hdr"),
        ("gamsberg_field_library.hdr", "gamsberg_field_library.hdr"),
        ("library_berlin.hdr", "library_berlin.hdr"),
        ("library_berlin.gpkg", "library_berlin.hdr"),
    ],
)
def test_real_libraries_agree_with_spectral_python(shared, name, header):
    library, header = (
        read_library(shared(f"formats/libraries/{name}")),
        shared(f"formats/libraries/{header}"),
    )
    data = next(p for s in (".lib", ".sli", "") if (p := header.with_suffix(s)).exists())
    theirs = envi.open(header, data)
    ours = library.spectra[: len(theirs.names)]
    assert [s.name for s in ours] == [" ".join(name.split()) for name in theirs.names]
    np.testing.assert_allclose([s.values for s in ours], theirs.spectra, 1e-6)
    unit = 1000 if theirs.bands.centers[0] < 100 else 1
    np.testing.assert_allclose(
        ours[0].bands.wavelengths, unit * np.array(theirs.bands.centers), 1e-4
    )


def test_real_text_files(shared):
    (asd,) = read_library(shared("formats/libraries/ribb00001.asd.txt")).spectra
    assert (asd.name, len(asd.values), asd.values[0]) == ("ribb00001.asd", 2151, 0.98379368955811)
    soil = read_library(next(shared("formats/libraries").glob("soil.*")))
    assert (soil.names, soil.is_percent) == (("Pale brown silty loam",), True)
    assert str(soil.spectra[0].bands) == "2844 bands, 400-14011 nm"


def test_missing_values_and_bad_bands(tmp_path):
    holed, bbl = VALUES.copy(), [1, 1, 1, 0] + [1] * 17
    holed[:, 3] = -1.23e34
    for path in (
        libraries.usgs(tmp_path, holed[0]),
        libraries.geojson(tmp_path, bbl=bbl),
        libraries.envi(tmp_path, "a.sli", bbl=listed(bbl)),
        libraries.envi(tmp_path, "b.sli", values=holed.clip(-0.1), data_ignore_value=-0.1),
    ):
        assert np.flatnonzero(np.isnan(read_library(path).spectra[0].values)).tolist() == [3]


def test_names_that_cannot_be_split_give_way_to_numbers(tmp_path):
    library = read_library(libraries.envi(tmp_path, spectra_names="{tarp, blue, soil}"))
    assert (library.names, len(library.notes)) == (("spectrum_1", "spectrum_2"), 1)


def test_a_spectrum_is_chosen_by_name_part_or_number(tmp_path):
    library = read_library(libraries.envi(tmp_path))
    assert [library.choose(text).name for text in ("SOL_SÉCHÉ", "séch", "#2")] == [NAMES[1]] * 3
    for text, cause in (("", "has 2 spectra"), ("oak", "No spectra")):
        with pytest.raises(BagsightError, match=f"{cause}.*#1 tarp; #2 sol séché"):
            library.choose(text)


def cut(path, size):
    path.write_bytes(path.read_bytes()[:size])
    return path


def without(pattern, path):
    for file in path.parents[1].rglob(pattern):
        file.unlink()
    return path


def written(path, content):
    path.write_bytes(content)
    return path


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda f: cut(libraries.envi(f), 100), "has 100 bytes.*describes 168.*Copy it again"),
        (lambda f: libraries.envi(f, kind="<f8"), "has 336 bytes.*correct the header"),
        (lambda f: libraries.envi(f, code=6), "not of real numbers. Correct"),
        (lambda f: libraries.envi(f, wavelength="{1.1, 2}"), "does not list 21 wavelengths"),
        (lambda f: without("lone.hdr", libraries.envi(f, "lone.sli")), "Put 'lone.hdr' beside"),
        (lambda f: without("*_Wavelengths_*", libraries.usgs(f)), "0 files of 21 wavelengths"),
        (lambda f: cut(libraries.ecostress(f), 400), "of its 21 values. Copy it again"),
        (lambda f: cut(libraries.geojson(f), 400), "cut short.*Copy it again"),
        (lambda f: cut(libraries.geopackage(f), 5000), "Save the library again"),
        (lambda f: libraries.geopackage(f, pickle.dumps), "old EnMAP-Box.*save it again"),
        (lambda f: written(f / "a.xlsx", b"PK\x03\x04..."), "workbook.*Save it as CSV"),
        (lambda f: written(f / "a.asd", b"as7" + bytes(99)), "ASD file.*cut short"),
        (lambda f: Planted(f).raster.path, "an image. Give it as the raster"),
        (lambda f: f, "Cannot read"),
    ],
)
def test_refusals_name_the_cause_and_the_remedy(tmp_path, make, message):
    with pytest.raises(BagsightError, match=message):
        read_library(make(tmp_path))


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    return Planted(tmp_path_factory.mktemp("scene"))


@pytest.mark.parametrize("name", [n for n in FORMATS if "envi " not in n or "plot" in n])
@settings(max_examples=60)
@given(st.data())
def test_any_damage_gives_a_map_or_a_plain_error(tmp_path_factory, scene, name, data):
    path = FORMATS[name](folder := tmp_path_factory.mktemp("damaged"))
    victim = data.draw(st.sampled_from(sorted(p for p in folder.rglob("*") if p.is_file())))
    content = bytearray(victim.read_bytes())
    for _ in range(data.draw(st.integers(1, 4))):
        at = data.draw(st.integers(0, len(content)))
        content[at : at + data.draw(st.integers(0, 12))] = data.draw(st.sampled_from(JUNK))
    victim.write_bytes(content)
    with contextlib.suppress(BagsightError):
        detection_map(scene.raster, path, folder / "map.tif", spectrum="#1")
        assert (folder / "map.tif").exists()
