import numpy as np
import pytest
from bagsight.core.errors import BagsightError
from bagsight.core.io.library import read_library
from bagsight.core.transfer.units import library_scale
from bagsight.test.field_files import FILES, NM, TRUE, asd, sig
from bagsight.tools.shared_data import shared_file

PIXELS = np.random.default_rng(0).uniform(0.02, 0.5, (500, 20))


@pytest.mark.parametrize("name", FILES)
def test_each_format_gives_the_reflectance_at_its_own_scale(name, tmp_path):
    (tmp_path / name).write_bytes(FILES[name])
    library = read_library(tmp_path / name)
    np.testing.assert_allclose(library.spectra[0].values, TRUE, atol=1e-9)
    np.testing.assert_array_equal(library.spectra[0].bands.wavelengths, NM)
    assert library.names[0] == ("a" if name.endswith(".csv") else name[:-4])
    assert library_scale(PIXELS, library, library.spectra[0]).factor == 1


def test_noise_in_the_infrared_does_not_change_the_scale(tmp_path):
    (tmp_path / "a.sig").write_text(sig(np.where(NM > 1800, 70, TRUE)))
    library = read_library(tmp_path / "a.sig")
    assert library_scale(PIXELS * 10_000, library, library.spectra[0]).factor == 1e-4


def test_a_folder_is_one_library_whatever_else_lies_in_it(tmp_path):
    (tmp_path / "day 2").mkdir()
    for name, kind in {"oak.asd": "a.asd", "day 2/ash.sig": "a.sig", "elm.sed": "a.sed"}.items():
        (tmp_path / name).write_bytes(FILES[kind])
    (tmp_path / "notes.txt").write_text("Cloud came at noon.")
    (tmp_path / "._oak.asd").write_bytes(b"\0\5")
    library = read_library(tmp_path)
    assert (library.names, library.is_fraction) == (("ash", "elm", "oak"), True)
    np.testing.assert_allclose([one.values for one in library.spectra], [TRUE] * 3, atol=1e-9)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (asd(False), "no white reference"),
        (asd()[:2500], "cut short"),
        (sig()[:-12].encode(), "unequal"),
    ],
    ids=["raw", "cut asd", "cut sig"],
)
def test_a_file_that_gives_no_reflectance_says_why(content, cause, tmp_path):
    (tmp_path / "a.001").write_bytes(content)
    with pytest.raises(BagsightError, match=cause):
        read_library(tmp_path / "a.001")


def test_a_real_asd_file_gives_what_its_makers_program_exported():
    path = shared_file("data/products/asd/ribb00004.asd")
    ours, theirs = (read_library(name).spectra[0] for name in (path, f"{path}.txt"))
    np.testing.assert_allclose(ours.values, theirs.values, rtol=1e-9)
