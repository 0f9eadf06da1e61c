"""What ten verdicts on the top of the list do for the targets that have not been reviewed."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from ...core.data.options import Limit
from ...core.data.sources import CONFIRMED, REJECTED
from ...core.workflows import extract_detections
from .draws import FLIP, Task, drawn
from .fresh import SEEDS, Row, Run, measure
from .timing import QUIET

VERDICTS, LEAST_SHARE = 10, 1 / 3


def run() -> bool:
    table = measure(_reviewed, lambda scene, seed: drawn(scene, seed, draws=2), SEEDS).dropna()
    groups = table.groupby("family")
    means = groups[["before", "after"]].mean()
    means.loc["mean"] = means.mean()
    closed = (means["after"] - means["before"]) / (1 - means["before"])
    print(f"Mean NAUC on the targets left after {VERDICTS} verdicts, in the tasks that have any:")
    print(means.assign(**{"share of the gap closed": closed, "tasks": groups.size()}).round(3))
    return bool(closed["mean"] >= LEAST_SHARE)


def _reviewed(task: Task) -> Row:
    """An analyst checks the best detections outside the bags, where the truth is known."""
    before = Run.of(task.raster, task.labels).scores(task.raster)
    listed = extract_detections(before, Limit(top_n=300), progress=QUIET)
    near = ndimage.maximum_filter(task.truth, 3)  # a peak beside a small target is on it
    truth = task.truth if task.family == "areas" else np.where(near > 1, near, task.truth)
    hits = truth[(-listed["y"]).astype(int), listed["x"].astype(int)]
    listed["review"] = np.where(hits > 1, CONFIRMED, REJECTED)
    checked, hits = listed[hits > 0][:VERDICTS], hits[hits > 0][:VERDICTS]
    is_seen = task.covered(list(checked.affine_transform(FLIP))) | np.isin(
        task.truth, hits[hits > 1]
    )
    left = replace(task, truth=np.where(is_seen, 0, task.truth))
    if checked.empty or left.truth.max() < 2 or not (left.truth == 1).any():
        return {"before": np.nan, "after": np.nan}
    after = Run.of(task.raster, replace(task.labels, reviewed=checked)).scores(task.raster)
    return {"before": left.nauc(before), "after": left.nauc(after)}
