"""Several classes in one run, beside each class learned alone: how well, and how fast."""

import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from ...core.data.arrays import Floats
from ...core.data.sources import Labels
from ...core.io.raster.opening import open_quietly
from ...core.workflows import find_targets
from ..shared_data import shared_file
from .bounds import NAUC_NOISE, at_least, at_most
from .draws import FLIP, Task, drawn, read_task, scenes
from .fresh import SEEDS, Row
from .inputs import MATERIALS
from .timing import QUIET, seconds

REPEATS = 3
TOGETHER_NAUC = {"subpixel": 0.921, "objects": 1.000, "areas": 0.579, "panels": 0.842}
TIME_RATIOS = {"in_python": 3.0, "in_qgis_process": 1.7}


def run() -> bool:
    table = measure(SEEDS)
    groups = table.groupby("family")
    means = groups[["alone", "together"]].mean()
    changes = table["together"] - table["alone"]
    better = (changes > 0.05).groupby(table["family"]).sum()
    worse = (changes < -0.05).groupby(table["family"]).sum()
    print("Mean NAUC of a class, and how many gain or lose more than 0.05:")
    print(means.assign(classes=groups.size(), gain=better, lose=worse).round(3))
    ratios = _time_ratios()
    return all(
        [
            at_least("NAUC together", means["together"], TOGETHER_NAUC, NAUC_NOISE),
            at_most("Time of four classes over one", ratios, TIME_RATIOS, factor=1.3),
        ]
    )


def measure(seeds: Iterable[int]) -> pd.DataFrame:
    """Return a row for each class of the HySU panels, and of the drawn scenes that have several."""

    def on_scene(scene: dict[str, Any], seed: int) -> list[Row]:
        rows: list[Row] = []
        for _, family in groupby(drawn(scene, seed, draws=1), lambda task: task.family):
            tasks = list(family)
            if len(tasks) > 1:
                rows += _compared(tasks)
        return rows

    several = [
        one
        for one in scenes()
        if one.get("implants") or len(one.get("objects") or one["areas"]) > 1
    ]
    parts = Parallel(-1)(delayed(on_scene)(scene, seed) for seed in seeds for scene in several)
    return pd.DataFrame([*_compared(panels()), *(row for part in parts for row in part)])


def panels() -> list[Task]:
    """Return the fixed task of each HySU material."""
    entry = {"cube": "scenes/hysu.tif", "family": "panels"}
    return [read_task(shared_file("data/tasks"), entry | {"name": f"hysu_{m}"}) for m in MATERIALS]


def _compared(tasks: list[Task]) -> Iterator[Row]:
    together = _scores(tasks[0].cube, tasks)
    is_trained = tasks[0].covered([shape for task in tasks for shape in task.positive])
    for number, task in enumerate(tasks, 1):
        task = replace(task, truth=np.where(is_trained, 0, task.truth))
        if task.truth.max() > 1:
            alone = task.nauc(_scores(task.cube, [task])[0])
            yield {"family": task.family, "alone": alone, "together": task.nauc(together[number])}


def _scores(cube: Floats, tasks: list[Task]) -> Floats:
    shapes = geopandas.GeoSeries([shape for task in tasks for shape in task.positive])
    names = [f"class {k}" for k, task in enumerate(tasks) for _ in task.positive]
    features = geopandas.GeoDataFrame({"class": names}, geometry=shapes.affine_transform(FLIP))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "map.tif")
        find_targets(cube, Labels(features, "class"), output_map=path, progress=QUIET)
        with open_quietly(str(path)) as file:
            return file.read(out_dtype=float)


def _time_ratios() -> dict[str, float]:
    """Time four of the panels against one, from the files to the list and the map."""
    tasks = shared_file("data/tasks")
    ratios = {}
    each = [
        geopandas.read_file(tasks / f"hysu_{m}/bags.gpkg").assign(kind=m) for m in MATERIALS[:4]
    ]
    four = pd.concat(each).query("label == 1")
    with tempfile.TemporaryDirectory() as folder:

        def in_python(bags: Path) -> None:
            labels = Labels(geopandas.read_file(bags), "kind")
            find_targets(
                tasks / "scenes/hysu.tif",
                labels,
                output_map=Path(folder, "map.tif"),
                progress=QUIET,
            )

        def in_qgis_process(bags: Path) -> None:
            job = [f"INPUT={tasks}/scenes/hysu.tif", f"BAGS={bags}", "LABEL_FIELD=kind"]
            job += ["OUTPUT=found.gpkg", "OUTPUT_MAP=map.tif"]
            command = ["qgis_process", "run", "bagsight:findtargets", "--", *job]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)

        files = Path(folder, "one.gpkg"), Path(folder, "four.gpkg")
        four[four["kind"] == MATERIALS[0]].to_file(files[0], index=False)
        four.to_file(files[1], index=False)
        for way in (in_python, in_qgis_process):
            short, long = (
                min(seconds(partial(way, file)) for _ in range(REPEATS)) for file in files
            )
            print(f"{way.__name__}: {short:.1f} s for one class, and {long:.1f} s for four.")
            ratios[way.__name__] = long / short
    return ratios
