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
from .classes import panels
from .draws import Task, drawn
from .fresh import SEEDS, Row, measure
from .inputs import MATERIALS
from .timing import QUIET


def run() -> bool:
    table = measure(
        _anomalies,
        lambda scene, seed: (t for t in drawn(scene, seed, 1) if t.family == "objects"),
        SEEDS,
    )
    print(f"Mean NAUC of anomalies, on {len(table)} tasks of objects:")
    print(table[[*ANOMALY_DETECTORS]].mean().round(3).to_string())
    table = _library()
    print(f"The two large panels, and NAUC on the small ones:\n{table.round(2).to_string()}")
    return bool((table["named"] == 2).all())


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
    library, rows = read_library(shared_file("data/formats/libraries/DLR_HySU_SVC.lib")), {}
    with tempfile.TemporaryDirectory() as folder:
        found = search_library(raster, library, output_map=Path(folder, "map.tif"), progress=QUIET)
        with open_quietly(str(Path(folder, "map.tif"))) as file:
            scores, transform = file.read(out_dtype=float), file.transform
    for material, task in zip(MATERIALS, panels()):
        own, (patches, count) = library.choose(material), ndimage.label(task.exact)
        centres = np.array(ndimage.center_of_mass(task.exact, patches, range(1, count + 1))) + 0.5
        points = geopandas.GeoDataFrame(geometry=shapely.points(*(transform * centres.T[::-1])))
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
