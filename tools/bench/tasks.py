"""Every method on the 35 rough-label tasks, through Processing, beside the published baselines."""

import json
import re
import subprocess
import sys
import tempfile

import pandas as pd

from ...core.solvers.learners import methods
from ..shared_data import shared_file
from .bounds import NAUC_NOISE, TIME_NOISE, at_least, at_most

NAUC = {
    "auto": 0.876,
    "emil": 0.796,
    "mi-smf": 0.782,
    "efumi": 0.776,
    "mi-ace": 0.765,
    "mean": 0.605,
}
AUTO_NAUC = {"objects": 0.91, "subpixel": 0.85, "panels": 0.87, "areas": 0.82}
AUTO_SECONDS = {"median s": 1.5, "longest s": 4.0}
MARGIN = 2 * NAUC_NOISE  # the tasks are few, and many have few targets


def run() -> bool:
    tasks = pd.DataFrame(json.loads(shared_file("data/tasks/tasks.json").read_text()))
    families = tasks.set_index("name")["family"]
    runs = {method: _run_tasks(method) for method in [*methods(), "emil"]}
    ours = pd.DataFrame({method: table["nauc"] for method, table in runs.items()})
    baselines = pd.read_csv(shared_file("data/tasks/baselines.csv"), index_col="task")
    print(ours.join(baselines[["blend", "exact_labels_ace"]]).to_string(float_format="%.3f"))
    means, published = _means(ours, families), _means(baselines, families)
    for title, figure in (("median s", "median"), ("longest s", "max")):
        means[title] = [table["seconds"].agg(figure) for table in runs.values()]
    both = pd.concat({"Bagsight": means, "baseline": published})
    print("", both.to_string(float_format="%.3f", na_rep=""), sep="\n")

    failures = {method: table["failed"].sum() for method, table in runs.items()}
    return all(
        [
            at_least("NAUC", means["all"], NAUC, MARGIN),
            at_least("NAUC of auto", means.loc["auto"], AUTO_NAUC, MARGIN),
            at_most("Time of auto", means.loc["auto"], AUTO_SECONDS, factor=TIME_NOISE),
            at_most("Tasks that failed", failures, dict.fromkeys(runs, 0)),
        ]
    )


def _run_tasks(method: str) -> pd.DataFrame:
    """Return each task's NAUC, its seconds to learn and map, and whether it failed."""
    with tempfile.TemporaryDirectory() as maps:
        command = [sys.executable, str(shared_file("tools/run_tasks.py")), maps, "--method", method]
        printed = subprocess.check_output(command, text=True)
    failures = dict(re.findall(r"^(\w+) failed: (.*)", printed, re.MULTILINE))
    print(*failures.items(), printed.splitlines()[-1], sep="\n", flush=True)
    rows = re.findall(r"^(\w+) +([\d.]+) +([\d.]+) s$", printed, re.MULTILINE)
    table = pd.DataFrame(rows, columns=["task", "nauc", "seconds"]).set_index("task").astype(float)
    return table.assign(failed=table.index.isin(failures))


def _means(nauc: pd.DataFrame, families: pd.Series) -> pd.DataFrame:
    table = nauc.groupby(families, sort=False).mean().T
    table.insert(0, "all", nauc.mean())
    return table
