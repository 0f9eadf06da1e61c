"""Input past a limit is refused before it is parsed, which a cap on memory shows."""

import subprocess
import sys

import pytest
from bagsight.test import libraries

CAPPED = """
import resource, sys
from bagsight.core.errors import BagsightError
from bagsight.core.io.output import Outputs
from bagsight.core.workflows.inputs import load_spectra
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 200 * 2**20,) * 2)
for path in sys.argv[1:]:
    try:
        load_spectra(path, Outputs())
    except BagsightError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_input_past_a_limit_is_refused_under_a_memory_cap(tmp_path):
    def file(name, content, size=None):
        with (tmp_path / name).open("wb") as opened:
            opened.write(content)
            opened.truncate(size)
        return tmp_path / name

    cases = {
        file("huge.json", b'{"format": "bagsight-model"', 2**32): "limit of 512 MiB",
        file("huge.csv", b"nm,a\n", 2**32): "limit of 32 MiB",
        file("huge.gpkg", b"SQLite format 3", 2**32): "limit of 256 MiB",
        file("long.csv", b"1,2\n" * 5_000_000): "lines, and the limit is 100000",
        file("wide.csv", (b"10," * 3_000_000 + b"\n") * 2): "columns, and the limit is 100000",
        file("wide.txt", (b"10 " * 3_000_000 + b"\n") * 2): "columns, and the limit is 100000",
        libraries.envi(tmp_path, "many.sli", lines=10**12): "spectra, and the limit is 100000",
    }
    printed = subprocess.check_output([sys.executable, "-c", CAPPED, *cases], text=True)
    assert len(printed.splitlines()) == len(cases)
    for line, expected in zip(printed.splitlines(), cases.values()):
        assert expected in line
