"""How long the panel takes from a click to its map, in the real window."""

import json
import tempfile
from pathlib import Path

import rasterio.shutil
from pandas import DataFrame

from ..window import run_in_window
from .bounds import TIME_NOISE, at_most
from .cube import write_cube
from .speed.cubes import BANDS, LAYOUTS, enlarge, plant, warm

LATER_MARKS = {"470 MB, ENVI": 0.54, "4.7 GB, ENVI": 0.72, "470 MB, compressed": 0.93}  # seconds
SECONDS = 1200
LASSOS = dict.fromkeys(LATER_MARKS, 1.0)
SCRIPT = f"""
from bagsight.tools.window import driving, stopwatch
driving.when_ready(stopwatch.time_marks, {SECONDS})
"""


def run() -> bool:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        first = folder / "cube.tiff"
        write_cube(first, BANDS)
        plant(first)
        rasterio.shutil.copy(first, folder / "470 MB, ENVI.img", **LAYOUTS["bil.img"])
        rasterio.shutil.copy(first, folder / "470 MB, compressed.tif", **LAYOUTS["tiled.tif"])
        enlarge(first, folder / "4.7 GB, ENVI.img", LAYOUTS["bil.img"])
        warm(folder / "4.7 GB, ENVI.img")
        (folder / "script.py").write_text(SCRIPT)
        run_in_window(folder / "script.py", folder, SECONDS)
        table = DataFrame(json.loads((folder / "seconds.json").read_text())).T
    print(f"Seconds, for a view of 512 x 512 x {BANDS}:\n{table.round(2).to_string()}")
    marks = at_most("Seconds for later marks", table["later marks"], LATER_MARKS, factor=TIME_NOISE)
    return at_most("Seconds for a lasso", table["lassos"], LASSOS) and marks
