"""The methods, and the diagnosis of labels, on cases that are generated afresh."""

import runpy
import tempfile
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
import shapely
from geopandas import GeoDataFrame
from joblib import Parallel, delayed
from shapely import Geometry

from ...core.data.options import LearnOptions
from ...core.data.sources import Labels, RasterSource
from ...core.progress import Progress
from ...core.solvers.learners import LEARNERS
from ...core.workflows import detection_map, learn_signature
from ..shared_data import shared_file
from .cases import Case, cases
from .tasks import UNSEEN

SEED = 2027
FEW_BANDS = 8
GRID = rasterio.Affine(1, 0, 1000, 0, -1, 1000)
RATES = {"empty bag flagged": (0.8, 1), "good bag flagged": (0, 0.1), "random warned": (0.9, 1)}


def run() -> bool:
    jobs = (delayed(_measure)(c, n) for n, c in enumerate(cases(np.random.default_rng(SEED))))
    table = pd.DataFrame(Parallel(n_jobs=-1)(jobs))
    figures = table.drop(columns=["name", "family"])
    is_unseen = table["name"].str.contains(UNSEEN)
    groups = {"all": figures, **dict(list(figures.groupby(table["family"], sort=False)))}
    groups["unseen scenes"] = figures[is_unseen]
    means = pd.DataFrame({f"{name} ({len(part)})": part.mean() for name, part in groups.items()})
    print("Mean NAUC, then the shares that auto flags or warns of:")
    print(means.to_string(float_format="%.3f"))
    for name, (low, high) in RATES.items():
        print(f"Target for '{name}': {low} to {high}")
    return all(low <= figures[name].mean() <= high for name, (low, high) in RATES.items())


def _measure(case: Case, number: int) -> dict[str, object]:
    rng, positive = np.random.default_rng([SEED, number]), case.positive
    warnings.simplefilter("ignore", DeprecationWarning)  # rasterio's, under NumPy 2.5
    with tempfile.TemporaryDirectory() as folder:
        trial = _Trial.of(case, Path(folder))
        row: dict[str, object] = {"name": case.name, "family": case.family}
        row |= {method: trial.nauc(positive, method) for method in LEARNERS}
        exact = np.argwhere((case.targets > 0) & case.covered(positive))[:, ::-1] + 0.5
        row["exact labels, ACE"] = trial.nauc([shapely.multipoints(exact)], "mean", "ace")
        row["auto, two bags"] = trial.nauc(positive[:2])
        row["auto, one bag"] = trial.nauc(positive[:1])
        wrong = [*positive, case.clear_disc(rng)]
        row["auto, one wrong bag"] = trial.nauc(wrong)
        parts = np.array_split(case.cube, min(FEW_BANDS, case.cube.shape[2]), axis=-1)
        coarse = replace(case, cube=np.stack([part.mean(axis=-1) for part in parts], axis=-1))
        few = _Trial.of(coarse, Path(folder) / "few")
        row |= {f"{m}, {FEW_BANDS} bands": few.nauc(positive, m) for m in ("auto", "mi-smf")}

        flagged = trial.diagnose(wrong, case.negative)[0][: len(wrong)]
        row |= {"empty bag flagged": flagged[-1], "good bag flagged": flagged[:-1].mean()}
        stray = case.disc_on((case.targets > 0) & ~case.covered(positive), rng)
        mislabelled = replace(trial, case=replace(case, negative=[*case.negative, stray]))
        if mislabelled.case.truth([*positive, *mislabelled.case.negative]).max() > 1:
            row["auto, one wrong negative"] = mislabelled.nauc(positive)
        flagged = trial.diagnose(positive, mislabelled.case.negative)[0]
        row["wrong negative flagged"] = flagged[-1]
        row["good negative flagged"] = flagged[len(positive) : -1].mean() if case.negative else None
        row["good labels warned"] = trial.diagnose(positive, case.negative)[1]
        anywhere = np.isfinite(case.cube).all(axis=-1)
        discs = [case.disc_on(anywhere, rng) for _ in [*positive, *case.negative]]
        row["random warned"] = trial.diagnose(discs[: len(positive)], discs[len(positive) :])[1]
    return row


@dataclass(frozen=True)
class _Trial:
    """A case as a raster on disk. Runs are scored outside the case's own polygons."""

    case: Case
    raster: RasterSource

    @classmethod
    def of(cls, case: Case, folder: Path) -> "_Trial":
        folder.mkdir(exist_ok=True)
        (rows, columns, bands), path = case.cube.shape, folder / "cube.tif"
        with rasterio.open(path, "w", "GTiff", columns, rows, bands, None, GRID, "float32") as file:
            file.write(np.moveaxis(case.cube, -1, 0).astype(np.float32))
        return cls(case, RasterSource(str(path)))

    def nauc(
        self, positive: list[Geometry], method: str = "auto", detector: str = "model"
    ) -> float:
        case, path = self.case, Path(self.raster.path).with_name("map.tif")
        labels, quiet = _labels(positive, case.negative), Progress(warn=lambda _: None)
        model = learn_signature(self.raster, labels, LearnOptions(method), progress=quiet)
        detection_map(self.raster, model, path, detector=detector, progress=quiet)
        score = runpy.run_path(str(shared_file("tools/score_tasks.py")))["nauc"]
        truth = case.truth([*case.positive, *case.negative])
        with rasterio.open(path) as file:
            return score(file.read(1), truth, 0.05 if case.family == "areas" else 0.005)

    def diagnose(
        self, positive: list[Geometry], negative: list[Geometry]
    ) -> tuple[np.ndarray, bool]:
        """Return whether each bag is flagged, and whether the run warns of no common target."""
        tables: list[pd.DataFrame] = []
        warned: list[str] = []
        labels, progress = _labels(positive, negative), Progress(warn=warned.append)
        learn_signature(self.raster, labels, write_bags=tables.append, progress=progress)
        flags = tables[0]["flag"].reindex(labels.features.index).fillna("ok")
        return (flags != "ok").to_numpy(), any("no evidence" in line for line in warned)


def _labels(positive: list[Geometry], negative: list[Geometry]) -> Labels:
    signs = [1] * len(positive) + [0] * len(negative)
    features = GeoDataFrame({"label": signs}, geometry=[*positive, *negative])
    return Labels(features.set_geometry(features.affine_transform(GRID.to_shapely())), "label")
