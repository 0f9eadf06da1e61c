"""How long the panel takes from a click to its map, in the real window."""

import json
import tempfile
from pathlib import Path

import rasterio.shutil
from pandas import DataFrame

from ..window import run_in_window
from .cube import write_cube
from .speed.cubes import BANDS, LAYOUTS, enlarge, plant, warm

MOST_SECONDS = 1.0
SCRIPT = """
from bagsight.tools.window import driving, stopwatch
driving.when_ready(stopwatch.time_marks)
"""


def run() -> bool:
    with tempfile.TemporaryDirectory() as name:
        folder, first = Path(name), Path(name, "cube.tiff")
        write_cube(first, BANDS)
        plant(first)
        rasterio.shutil.copy(first, folder / "470 MB, ENVI.img", **LAYOUTS["bil.img"])
        rasterio.shutil.copy(first, folder / "470 MB, compressed.tif", **LAYOUTS["tiled.tif"])
        enlarge(first, folder / "4.7 GB, ENVI.img", LAYOUTS["bil.img"])
        warm(folder / "4.7 GB, ENVI.img")
        (folder / "script.py").write_text(SCRIPT)
        run_in_window(folder / "script.py", folder)
        table = DataFrame(json.loads((folder / "seconds.json").read_text())).T
    print(f"Seconds, for a view of 512 x 512 x {BANDS}:\n{table.round(2).to_string()}")
    return bool(table["later marks"].max() <= MOST_SECONDS)
