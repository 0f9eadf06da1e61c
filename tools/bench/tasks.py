"""Every method on the 35 rough-label tasks, through Processing, beside the published baselines."""

import json
import re
import subprocess
import sys
import tempfile

import pandas as pd

from ...core.solvers.learners import LEARNERS
from ..shared_data import shared_file

MIN_NAUC = {"auto": 0.85, "efumi": 0.72, "emil": 0.72}
# The baselines that learn from rough labels alone. `auto` must be near the best in each family.
SINGLE_LEARNERS = [
    "polygon_mean_ace",
    "polygon_mean_smf",
    "emil",
    "efumi_good_start_ace",
    "mi_ace",
    "mi_smf",
]
MAX_SHORTFALL = 0.03
MAX_MEDIAN_SECONDS, MAX_SECONDS = 5, 30


def run() -> bool:
    tasks = pd.DataFrame(json.loads(shared_file("data/tasks/tasks.json").read_text()))
    families = tasks.set_index("name")["family"]
    runs = {method: _run_tasks(method) for method in [*LEARNERS, "emil"]}
    ours = pd.DataFrame({method: table["nauc"] for method, table in runs.items()})
    baselines = pd.read_csv(shared_file("data/tasks/baselines.csv"), index_col="task")
    print(ours.join(baselines[["blend", "exact_labels_ace"]]).to_string(float_format="%.3f"))
    means, published = _means(ours, families), _means(baselines, families)
    for title, figure in (("median s", "median"), ("longest s", "max")):
        means[title] = [table["seconds"].agg(figure) for table in runs.values()]
    both = pd.concat({"Bagsight": means, "baseline": published})
    print("", both.to_string(float_format="%.3f", na_rep=""), sep="\n")

    auto, best = means.loc["auto"], published.loc[SINGLE_LEARNERS, families.unique()].max()
    checks = {f"{m} at {least} or more": means["all"][m] >= least for m, least in MIN_NAUC.items()}
    checks |= {
        f"auto at most {MAX_SHORTFALL} under each family's best single learner": (
            auto[best.index] >= best - MAX_SHORTFALL
        ).all(),
        f"auto's median under {MAX_MEDIAN_SECONDS} s": auto["median s"] < MAX_MEDIAN_SECONDS,
        f"auto never over {MAX_SECONDS} s": auto["longest s"] <= MAX_SECONDS,
        "no task failing": not any(table["failed"].any() for table in runs.values()),
    }
    for target, is_met in checks.items():
        print(f"{'Met' if is_met else 'MISSED'}: {target}")
    return all(checks.values())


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
