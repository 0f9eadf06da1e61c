import contextlib

import numpy as np
import pytest
from bagsight.core.data.bands import Bands
from bagsight.core.errors import BagsightError
from bagsight.core.io.library import read_library
from hypothesis import given, settings
from hypothesis import strategies as st

PLAIN = "wavelength,grass,béton\n450.5,0.04,0.21\n550,0.11,0.27\n850,0.48,0.32\n"
HEADER, *ROWS = PLAIN.splitlines()
VARIANTS = {
    "plain": PLAIN,
    "decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "tabs": PLAIN.replace(",", "\t"),
    "spaces": PLAIN.replace(",", "   ").replace(".", ","),
    "quoted": "\n".join(
        f'"{line.replace(",", chr(34) + "," + chr(34))}"' for line in PLAIN.split()
    ),
    "title": f"Field spectra\nYear,2024\n\n{PLAIN}\n,,\n",
    "comment": f"# {PLAIN}# the end\n",
    "units": "\n".join([HEADER, "nm,[-],[-]", *ROWS]),
    "notes": "\n".join([f"{HEADER},note", *(f"{row},dry" for row in ROWS)]),
    "index": "\n".join([f",{HEADER}", *(f"{k},{row}" for k, row in enumerate(ROWS))]),
    "band and width": "\n".join(
        [f"Band,FWHM,{HEADER}", *(f"{k},9,{r}" for k, r in enumerate(ROWS))]
    ),
    "micrometres": PLAIN.replace("450.5", "0.4505").replace("550", "0.55").replace("850", "0.85"),
}


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "s.csv").write_text(text, encoding, newline="\r\n")
        return read_library(tmp_path / "s.csv")

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_ordinary_variants_read_alike(read, variant, encoding):
    library = read(VARIANTS[variant], encoding)
    assert library.names == ("grass", "béton")
    assert library.spectra.tolist() == [[0.04, 0.11, 0.48], [0.21, 0.27, 0.32]]
    assert library.bands.wavelengths == pytest.approx([450.5, 550, 850])


def test_names_may_be_numbers_or_absent(read):
    assert read("\n".join(["nm,1,2", *ROWS])).names == ("1", "2")
    assert read("\n".join(ROWS)).names == ("spectrum_1", "spectrum_2")


def test_numbered_bands_may_have_gaps_and_so_may_values(read):
    library = read("band,a,b\n1,5,6\n2,7,\n4,9,10\n5,1,2\n")
    covered, spectra = library.on(Bands(6, np.arange(6) + 1))
    assert covered.tolist() == [0, 3, 4]
    assert spectra.tolist() == [[5, 9, 1], [6, 10, 2]]


def test_no_value_is_made_up_across_a_gap_in_the_wavelengths(read):
    library = read("nm,a\n" + "".join(f"{nm},{nm}\n" for nm in (500, 510, 520, 700, 710)))
    covered, spectra = library.on(Bands(4, np.arange(4) + 1, np.array([490, 505, 600, 710.0])))
    assert (covered.tolist(), spectra.tolist()) == ([1, 3], [[505, 710]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN.replace("0.11", "#DIV/0!"), "line 3 has '#DIV/0!'"),
        (PLAIN.replace("450.5", "about 450"), "line 2 has 'about 450'"),
        (PLAIN.replace("0.48", "0,48"), "line 4 has 4 values"),
        (PLAIN.replace(",", ";").replace("0.48", "0,48"), "line 4 has '0,48'"),
        (PLAIN.replace(",béton", ""), "do not match the names"),
        ("band;a;b\n1;1.200;3\n2;980;4\n", "may be in thousands"),
        ("a,b\n0.3,0.2\n0.1,0.5\n0.4,0.1\n", "not one of wavelengths"),
        (HEADER, "no two rows"),
        ("", "no two rows"),
    ],
)
def test_refusals_name_the_cause(read, text, message):
    with pytest.raises(BagsightError, match=message):
        read(text)


@settings(max_examples=400)
@given(st.sampled_from(sorted(VARIANTS.values())), st.data())
def test_any_damage_gives_a_library_or_a_plain_error(tmp_path_factory, text, data):
    content = bytearray(text.encode())
    for _ in range(data.draw(st.integers(1, 4))):
        at = data.draw(st.integers(0, len(content)))
        junk = data.draw(
            st.sampled_from([b"", b",", b";", b"\n", b'"', b"\0", b"\xff", b"e999", b"-"])
        )
        content[at : at + data.draw(st.integers(0, 12))] = junk
    path = tmp_path_factory.getbasetemp() / "damaged.csv"
    path.write_bytes(content)
    with contextlib.suppress(BagsightError):
        library = read_library(path)
        assert library.spectra.shape == (len(library.names), len(library.bands))
        assert np.isfinite(
            library.on(Bands(3, np.arange(3) + 1, np.array([460, 550, 800.0])))[1]
        ).all()
