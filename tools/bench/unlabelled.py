"""The tools that need no labels: anomalies on fresh tasks, and the HySU panels by a library."""

import tempfile
from dataclasses import replace
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import shapely
from scipy import ndimage

from ...core.data.options import ANOMALY_DETECTORS
from ...core.io.library import read_library
from ...core.io.raster.opening import open_quietly
from ...core.workflows import find_anomalies, identify_detections, search_library
from ..shared_data import shared_file
from .bounds import NAUC_NOISE, at_least
from .classes import panels
from .draws import Task, drawn
from .fresh import SEEDS, Row, measure
from .inputs import MATERIALS
from .timing import QUIET

ANOMALY_NAUC = {"global": 0.34, "local": 0.38, "both": 0.40}
SEARCH_NAUC = {
    "blue_fabric": 0.87,
    "red_fabric": 0.99,
    "green_fabric": 0.33,
    "red_metal": 0.96,
    "bitumen": 0.33,
}
LARGE_PANELS = {"named": 10, "unknown without its spectrum": 10, "listed": 10}


def run() -> bool:
    table = measure(
        _anomalies,
        lambda scene, seed: (t for t in drawn(scene, seed, 1) if t.family == "objects"),
        SEEDS,
    )
    print(f"Mean NAUC of anomalies, on {len(table)} tasks of objects:")
    anomalies = table[[*ANOMALY_DETECTORS]].mean()
    print(anomalies.round(3).to_string())
    table = _library()
    print(f"The two large panels, and NAUC on the small ones:\n{table.round(2).to_string()}")
    return all(
        [
            at_least("NAUC of anomalies", anomalies, ANOMALY_NAUC, 2 * NAUC_NOISE),
            at_least("NAUC of the search", table["NAUC"], SEARCH_NAUC, 2 * NAUC_NOISE),
            at_least("Large panels", table.sum(), LARGE_PANELS),
        ]
    )


def _anomalies(task: Task) -> Row:
    row: Row = {}
    with tempfile.TemporaryDirectory() as folder:
        for detector in ANOMALY_DETECTORS:
            path = Path(folder, "map.tif")
            find_anomalies(task.raster, detector=detector, output_map=path, progress=QUIET)
            with open_quietly(str(path)) as file:
                row[detector] = task.nauc(file.read(1, out_dtype=float))
    return row


def _library() -> pd.DataFrame:
    raster = shared_file("data/formats/rasters/DLR_HySU_HS_full.tif")
    library = read_library(shared_file("data/formats/libraries/DLR_HySU_SVC.lib"))
    rows = {}
    with tempfile.TemporaryDirectory() as folder:
        found = search_library(raster, library, output_map=Path(folder, "map.tif"), progress=QUIET)
        with open_quietly(str(Path(folder, "map.tif"))) as file:
            scores, transform = file.read(out_dtype=float), file.transform
    for material, task in zip(MATERIALS, panels()):
        own = library.choose(material)
        patches, count = ndimage.label(task.exact)
        centres = np.array(ndimage.center_of_mass(task.exact, patches, range(1, count + 1))) + 0.5
        x, y = transform * (centres[:, 1], centres[:, 0])
        points = geopandas.GeoDataFrame(geometry=shapely.points(x, y))
        without = replace(library, spectra=tuple(one for one in library.spectra if one is not own))
        named, lacking = (
            identify_detections(raster, points, one, progress=QUIET) for one in (library, without)
        )
        listed = found[found["class"] == own.name]
        rows[material] = {
            "named": (named["material"] == own.name).sum(),
            "least fill": named["fill"].min(),
            "unknown without its spectrum": (lacking["material"] == "unknown").sum(),
            "listed": sum(listed.distance(point).min() < 1.5 for point in points.geometry),
            "NAUC": task.nauc(scores[1 + library.spectra.index(own)]),
        }
    return pd.DataFrame(rows).T
