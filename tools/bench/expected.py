"""What a class map says of itself: its expected accuracy and its certainty, here and elsewhere."""

from __future__ import annotations

import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from rasterio.features import rasterize
from shapely import Geometry
from sklearn.metrics import roc_auc_score

from ...core.data.arrays import Floats, Indices
from ...core.data.model import Model
from ...core.data.sources import Labels
from ...core.io.raster.opening import open_quietly
from ...core.steps.class_mapping import covers_of
from ...core.steps.expectations import Outlook
from ...core.workflows import class_map, classify
from .bounds import at_least, at_most
from .draws import FLIP, Random, folder_of, read_values, scenes, shared_tool
from .fresh import Row
from .timing import QUIET

DRAWS = 8  # from the seed 0; those from 100 served for tuning
OTHER_DATES = {"slovenia": ("slovenia_2015_08_30.tif", "slovenia_2015_09_09.tif")}
BANDS = {
    "under 0.4": (0, 0.4),
    "0.4 to 0.6": (0.4, 0.6),
    "0.6 to 0.8": (0.6, 0.8),
    "over 0.8": (0.8, 2),
}
LEAD = {"surveys": 0.074, "scenes": 0.049}
MISJUDGED = {"surveys": 0.080, "scenes": 0.108}
Bag = tuple[int, Geometry]  # with its class's number from 1


def run() -> bool:
    every = [one for one in scenes("surveys") + scenes() if len(one.get("areas", ())) > 1]
    judged, own = (
        pd.DataFrame([row for rows in Parallel(-1)(map(delayed(work), every)) for row in rows])
        for work in (_beside_forest, _self_knowledge)
    )
    judged["misjudged"] = (judged["expected"] - judged["right"]).abs()
    judged["lead"] = judged["right"] - judged["forest"]
    means = judged.drop(columns="scene").groupby("folder").mean()
    print(judged.groupby(["folder", "scene"]).mean().round(3).to_string())
    print(means.round(3).to_string())
    own_means = own.groupby("scene", sort=False).mean()
    own_means.loc["mean"] = own_means.mean()
    for name in BANDS:  # pooled over the runs, each of which weighs the same
        for figure in (f"{name}: said", f"{name}: right"):
            own_means[figure] /= own_means[f"{name}: share"]
    print(own_means.T.round(3).to_string())
    is_ahead = at_least("Lead over the forest", means["lead"], LEAD, margin=0.015)
    is_close = at_most("Expected accuracy off by", means["misjudged"], MISJUDGED, margin=0.015)
    return is_close and is_ahead


def _beside_forest(scene: dict[str, Any]) -> list[Row]:
    with tempfile.TemporaryDirectory() as out, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        on_scene = shared_tool("run_covers")["on_scene"]
        rows = on_scene(folder_of(scene), scene, range(DRAWS), Path(out))
        return [row | {"folder": scene["folder"]} for row in rows]


@dataclass(frozen=True, eq=False)
class _Draw:
    """Rough bags, and the true class of each pixel in the fields that have none, or else 0."""

    bags: list[Bag]
    wanted: Indices

    @classmethod
    def of(cls, truth: Indices, values: list[int], rng: Random) -> _Draw:
        area, bags = shared_tool("draw_tasks")["area"], []
        wanted = np.zeros(truth.shape, np.intp)
        for number, value in enumerate(values, 1):
            task = area(rng, "", truth, value)
            bags += [(number, one) for one in task.positives]
            wanted[task.units > 0] = number
        wanted[rasterize([shape for _, shape in bags], truth.shape) > 0] = 0
        return cls(bags, wanted)

    def learn(self, cube: Floats, folder: Path) -> Model:
        classes, shapes = zip(*self.bags)
        geometry = geopandas.GeoSeries(shapes).affine_transform(FLIP)
        labels = Labels(geopandas.GeoDataFrame({"class": classes}, geometry=geometry), "class")
        certainty = folder / "certainty.tif"
        output = folder / "map.tif"
        return classify(cube, labels, output, output_certainty=certainty, progress=QUIET).model


def _self_knowledge(scene: dict[str, Any]) -> list[Row]:
    with open_quietly(str(folder_of(scene) / scene["cube"])) as file:
        cube = read_values(file)
    truth = np.where(np.isnan(cube[0]), 0, _read(folder_of(scene) / scene["truth"]))
    rows = []
    with tempfile.TemporaryDirectory() as name:
        for seed in range(DRAWS):
            rng, folder = np.random.default_rng(seed), Path(name)
            row = _on_own_scene(cube, _Draw.of(truth, scene["areas"], rng), folder)
            for kind, right, expected in _elsewhere(scene, cube, truth, folder, rng):
                row |= {f"{kind}, right": right, f"{kind}, expected": expected}
                row[f"{kind}, misjudged"] = abs(expected - right)
            rows.append(row | {"scene": scene["name"]})
    return rows


def _on_own_scene(cube: Floats, draw: _Draw, folder: Path) -> Row:
    model = draw.learn(cube, folder)
    outlook = Outlook.of([*model.fits], covers_of(model))
    assert outlook
    mapped, certainty = _read(folder / "map.tif"), _read(folder / "certainty.tif")
    is_tested = draw.wanted > 0
    is_right, certainty = (mapped == draw.wanted)[is_tested], certainty[is_tested]
    low, high = outlook.overall.interval
    row: Row = {"interval holds": float(low <= _right(mapped, draw.wanted) <= high)}
    row["interval's width"] = high - low
    if 0 < is_right.mean() < 1:
        row["AUC of certainty"] = roc_auc_score(is_right, certainty)
    for name, (least, most) in BANDS.items():
        chosen = (certainty >= least) & (certainty < most)
        row[f"{name}: share"] = chosen.mean()
        row[f"{name}: said"] = np.mean(certainty * chosen)
        row[f"{name}: right"] = np.mean(is_right * chosen)
    return row


def _elsewhere(
    scene: dict[str, Any], cube: Floats, truth: Indices, folder: Path, rng: Random
) -> Iterator[tuple[str, float, float]]:
    """Apply a model to the other half of its scene, and to any other date."""
    middle = truth.shape[1] // 2
    west, east = np.s_[..., :middle], np.s_[..., middle:]
    values = [k for k in scene["areas"] if min((truth[west] == k).sum(), (truth[east] == k).sum())]
    numbers = np.select([truth == k for k in values], range(1, len(values) + 1))
    draw = _Draw.of(truth[west], values, rng)
    model, targets = draw.learn(cube[west], folder), [("other half", cube[east], numbers[east])]
    if dates := OTHER_DATES.get(scene["name"]):
        with open_quietly(str(folder_of(scene) / rng.choice(dates))) as file:
            targets.append(("other date", read_values(file)[west], draw.wanted))
    for kind, raster, wanted in targets:
        applied = class_map(raster, model, folder / "map.tif", progress=QUIET)
        yield kind, _right(_read(folder / "map.tif"), wanted), applied.expected_accuracy or 0


def _right(mapped: Indices, wanted: Indices) -> float:
    """Return the share that is right, with every class weighing the same."""
    return float(np.mean([np.mean(mapped[wanted == k] == k) for k in np.setdiff1d(wanted, 0)]))


def _read(path: Path) -> np.ndarray:
    with open_quietly(str(path)) as file:
        return np.asarray(file.read(1))
