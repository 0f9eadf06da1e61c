import struct

import numpy as np
import pytest
from bagsight.core.errors import BagsightError
from bagsight.core.io.library import read_library
from bagsight.core.solvers.units import library_scale
from bagsight.tools.shared_data import shared_file

NM = np.arange(350.0, 2500, 10)
TRUE = np.round(0.2 + 0.1 * np.sin(NM / 200), 4)
PIXELS = np.random.default_rng(0).uniform(0.02, 0.5, (500, 20))


def asd(has_reference=True):
    header, white = bytearray(b"as7".ljust(484, b"\0")), np.linspace(9000, 300, len(NM))
    struct.pack_into("<B4xffB4xH", header, 186, 0, NM[0], 10, 2, len(NM))
    between = struct.pack("<H16xH", 0xFFFF * has_reference, 4) + b"note"
    return bytes(header) + (TRUE * white).tobytes() + between + white.tobytes()


def sig(values=TRUE):
    rows = [
        f"{nm}  9000.5  {9000 * v:.2f}  {100 * v:.2f}\n" for nm, v in zip(NM, values, strict=True)
    ]
    rows[70:70] = [f"{nm + 3}  1  1  99.0\n" for nm in NM[66:69]]  # the next detector starts
    return "/*** Spectra Vista SIG Data ***/\nname= a.sig\nintegration= 1, 2\ndata= \n" + "".join(
        rows
    )


def sed(title="Reflect. %", scale=100):
    rows = (f"{nm}\t2.0\t{2 * v:.4f}\t{scale * v:.4f}\n" for nm, v in zip(NM, TRUE, strict=True))
    return f"Version: 2.3\nData:\nWvl\tRad. (Ref.)\tRad. (Target)\t{title}\n" + "".join(rows)


def ecosis():
    names = "Lignin,Lignin Units,Measurement Units,sample name," + ",".join(f"{nm:g}" for nm in NM)
    return f"{names}\n" + "".join(f"9.2,%,Percent,{n},{','.join(map(str, TRUE))}\n" for n in "ab")


def specchio():
    above = "File Name,a,b\nIntegration Time,17,17\nAltitude,1.5,1.5\nComments\nTags,1,2,3,4\n"
    return above + "".join(f"{nm},{v},0.5\n" for nm, v in zip(NM, TRUE, strict=True))


FILES = {
    "a.asd": asd(),
    "a.sig": sig().encode(),
    "commas.sig": sig().replace(".", ",").replace("\n", "\r\n").encode("utf-16"),
    "a.sed": sed().encode(),
    "fraction.sed": sed("Reflect. [1.0]", 1).encode(),
    "energy.sed": sed("Chan.#").encode(),
    "ecosis.csv": ecosis().encode(),
    "specchio.csv": specchio().encode(),
}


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
