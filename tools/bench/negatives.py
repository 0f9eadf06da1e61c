"""Common targets learned from field plots, with ever fewer negative plots."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import shapely
from sklearn.metrics import roc_auc_score

from ...core.data.arrays import Floats
from ...core.data.sources import Labels
from ...core.io.raster.cube import ArrayCube
from ...core.io.raster.opening import open_quietly
from ...core.solvers.learners import methods
from ...core.workflows import abundance_maps
from ..shared_data import shared_file
from .bounds import at_least, cells
from .draws import read_values
from .fresh import Row, Run
from .timing import QUIET

SEED = 7  # those from 0 to 6 served for tuning
SIDE = 5  # of a plot, in pixels
POSITIVES = 12
COUNTS = 0, 1, 3, 30, 80  # of negative plots
PRESENT, ABSENT = 0.5, 0.1  # shares of a pixel
MEANS = cells(
    {
        "abundance": (0.908, 0.855, 0.763, 0.929, 0.918),
        "auto": (0.929, 0.938, 0.939, 0.953, 0.955),
        "efumi": (0.993, 0.968, 0.926, 0.993, 0.992),
        "mi-ace": (0.964, 0.924, 0.940, 0.990, 0.991),
        "mi-smf": (0.971, 0.935, 0.947, 0.991, 0.992),
        "mean": (0.970, 0.933, 0.948, 0.992, 0.993),
        "emil": (0.970, 0.938, 0.939, 0.988, 0.990),
    },
    COUNTS,
)


def run() -> bool:
    table = pd.DataFrame(measure([*methods(), "emil"]))
    means = table.drop(columns="material").groupby("negatives").mean().T
    print(f"By the number of negative plots, over {table['material'].nunique()} materials:")
    print(means.round(3).to_string())
    return at_least("AUC, or correlation of the abundance", means.stack(), MEANS, margin=0.015)


def measure(methods: Iterable[str], counts: Iterable[int] = COUNTS) -> Iterator[Row]:
    """Yield each method's area under the ROC curve, and how well eFUMI's abundance correlates."""
    for scene in ("jasper_ridge", "samson"):
        with open_quietly(str(shared_file(f"data/unmixing/{scene}/cube.tif"))) as file:
            raster = ArrayCube(read_values(file))
        with open_quietly(str(shared_file(f"data/unmixing/{scene}/truth.tif"))) as file:
            truth = file.read()
        for number, shares in enumerate(truth):
            for count in counts:
                row: Row = {"material": f"{scene} {number + 1}", "negatives": count}
                for method in methods:
                    row |= _figures(raster, shares, _plots(shares, count), method)
                yield row


def _plots(shares: Floats, negatives: int) -> Labels:
    steps = range(0, len(shares), SIDE)
    corners = np.random.default_rng(SEED).permutation([(y, x) for y in steps for x in steps])
    most = np.array([shares[y : y + SIDE, x : x + SIDE].max() for y, x in corners])
    tops, lefts = corners.T
    plots = geopandas.GeoDataFrame(geometry=shapely.box(lefts, -tops - SIDE, lefts + SIDE, -tops))
    absent = plots[most < ABSENT][:negatives] if negatives else None
    return Labels(plots[most > PRESENT][:POSITIVES], negatives=absent)


def _figures(raster: ArrayCube, shares: Floats, labels: Labels, method: str) -> Row:
    found = Run.of(raster, labels, method)
    is_clear = (shares > PRESENT) | (shares < ABSENT)
    row: Row = {method: roc_auc_score(shares[is_clear] > PRESENT, found.scores(raster)[is_clear])}
    if method == "efumi":
        with tempfile.TemporaryDirectory() as folder:
            abundance_maps(raster, found.model, Path(folder, "map.tif"), progress=QUIET)
            with open_quietly(str(Path(folder, "map.tif"))) as file:
                row["abundance"] = np.corrcoef(file.read(1).ravel(), shares.ravel())[0, 1]
    return row
