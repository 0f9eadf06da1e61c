"""What ten verdicts on the top of the list do for the targets that have not been reviewed."""

from dataclasses import replace

import numpy as np
from geopandas import GeoDataFrame
from scipy import ndimage

from ...core.data.arrays import Indices
from ...core.data.options import Limit
from ...core.data.sources import CONFIRMED, REJECTED
from ...core.workflows import extract_detections, live
from .bounds import NAUC_NOISE, at_least
from .draws import FLIP, Task, drawn
from .fresh import SEEDS, Row, Run, measure
from .timing import QUIET

VERDICTS = 10
FEW = 5  # verdicts in each of the panel's orders
REVIEWED_NAUC = {"areas": 0.586, "objects": 0.716, "subpixel": 0.878}
TAUGHT_NAUC = {"best first": 0.747, "teaches most": 0.756}


def run() -> bool:
    table = measure(_reviewed, lambda scene, seed: drawn(scene, seed, draws=2), SEEDS).dropna()
    groups = table.groupby("family")
    means = groups[["before", "after"]].mean()
    means.loc["mean"] = means.mean()
    closed = (means["after"] - means["before"]) / (1 - means["before"])
    print(f"Mean NAUC on the targets left after {VERDICTS} verdicts, in the tasks that have any:")
    print(means.assign(**{"share of the gap closed": closed, "tasks": groups.size()}).round(3))
    return at_least("NAUC after review", means["after"], REVIEWED_NAUC, 2 * NAUC_NOISE)


def run_teaching() -> bool:
    """Compare the panel's two orders of review, on the targets that neither has shown."""
    table = measure(_taught, lambda scene, seed: drawn(scene, seed, draws=1), SEEDS).dropna()
    columns = ["before", "best first", "teaches most"]
    print(f"Mean NAUC on the targets left after {FEW} verdicts, in {len(table)} tasks:")
    print(
        table.groupby("family")[columns].mean().round(3), table[columns].mean().round(3), sep="\n"
    )
    # The two orders differ by less than the usual margin.
    return at_least("NAUC after review", table[columns].mean(), TAUGHT_NAUC, NAUC_NOISE / 2)


def _truth_for_peaks(task: Task) -> Indices:
    """Return the truth, in which a peak beside a small target counts as a hit."""
    if task.family == "areas":
        return task.truth
    near = ndimage.maximum_filter(task.truth, 3)
    return np.where(near > 1, near, task.truth)


def _taught(task: Task) -> Row:
    workspace = live.Workspace(task.raster, progress=QUIET)
    lesson = live.teach(workspace, task.labels, False, progress=QUIET)
    truth = _truth_for_peaks(task)
    ranked = live.rank(workspace, lesson, progress=QUIET).waiting
    ranked = [one for one in ranked if truth[int(-one.y), int(one.x)]]
    orders = {"best first": ranked, "teaches most": live.by_instruction(ranked, lesson)}
    verdicts = {}
    is_seen = np.zeros(truth.shape, bool)
    for name, order in orders.items():
        hits = np.array([truth[int(-one.y), int(one.x)] for one in order[:FEW]])
        review = {"review": np.where(hits > 1, CONFIRMED, REJECTED)}
        verdicts[name] = GeoDataFrame(review, geometry=[one.outline for one in order[:FEW]])
        is_seen |= np.isin(task.truth, hits[hits > 1])
        if ranked:
            is_seen |= task.covered(list(verdicts[name].affine_transform(FLIP)))
    left = replace(task, truth=np.where(is_seen, 0, task.truth))
    if not ranked or left.truth.max() < 2 or not (left.truth == 1).any():
        return dict.fromkeys(["before", *orders], np.nan)
    return {
        name: left.nauc(Run.of(task.raster, replace(task.labels, reviewed=one)).scores(task.raster))
        for name, one in {"before": None, **verdicts}.items()
    }


def _reviewed(task: Task) -> Row:
    """Give verdicts on the best detections whose truth is known, and learn again."""
    before = Run.of(task.raster, task.labels).scores(task.raster)
    listed = extract_detections(before, Limit(top_n=300), progress=QUIET)
    truth = _truth_for_peaks(task)
    hits = truth[(-listed["y"]).astype(int), listed["x"].astype(int)]
    listed["review"] = np.where(hits > 1, CONFIRMED, REJECTED)
    checked = listed[hits > 0][:VERDICTS]
    hits = hits[hits > 0][:VERDICTS]
    is_seen = task.covered(list(checked.affine_transform(FLIP)))
    is_seen |= np.isin(task.truth, hits[hits > 1])
    left = replace(task, truth=np.where(is_seen, 0, task.truth))
    if checked.empty or left.truth.max() < 2 or not (left.truth == 1).any():
        return {"before": np.nan, "after": np.nan}
    after = Run.of(task.raster, replace(task.labels, reviewed=checked)).scores(task.raster)
    return {"before": left.nauc(before), "after": left.nauc(after)}
