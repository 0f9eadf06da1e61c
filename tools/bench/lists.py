"""The list that "Find targets" hands over with its defaults, on fresh draws from real scenes."""

import json
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import Parallel, delayed

from ...core.solvers.listing import assessor
from .bounds import at_least, at_most
from .draws import folder_of, scenes, shared_tool, site_of

SEEDS = 1, 2
SHIPPED = assessor.FILE
LEFT_OUT = Path(__file__).parents[2] / "build" / "assessors"  # which `./dev fit assessor` fills
F1 = {"scenes": 0.776, "surveys": 0.588}
COVERED = {"all tasks": 0.85}
F1_NOISE, MOST_MISCALIBRATED = 0.02, 0.15
Tables = tuple[pd.DataFrame, pd.DataFrame]  # with a row for each task, and for each entry


def run() -> bool:
    """Judge the shipped assessor, and then those that were each fitted without a scene."""
    print("With the shipped assessor, which was fitted on other draws from these scenes:")
    tasks, errors = _report(*on_every_scene(_run_lists, SEEDS, leaves_out=False))
    if LEFT_OUT.exists():
        print("\nWith each scene left out of the fitting:")
        _report(*on_every_scene(_run_lists, SEEDS, leaves_out=True))
    return all(
        [
            at_least("F1", tasks.groupby("folder")["f1"].mean(), F1, F1_NOISE),
            at_least(
                "Intervals that hold the truth", {"all tasks": tasks["covered"].mean()}, COVERED
            ),
            at_most("Confidence off by", errors, dict.fromkeys(errors.index, MOST_MISCALIBRATED)),
        ]
    )


def on_every_scene(
    work: Callable[[dict[str, Any], int], Tables], seeds: tuple[int, ...], leaves_out: bool
) -> Tables:
    """Do some work for each seed on each scene of separate targets, and join its tables."""
    every = [one for one in scenes("surveys") + scenes() if {"objects", "implants"} & {*one}]
    jobs = [(work, scene, seed, leaves_out) for scene in every for seed in seeds]
    tasks, entries = zip(*Parallel(-1)(delayed(_with_assessor)(*job) for job in jobs))
    return pd.concat(tasks, ignore_index=True), pd.concat(entries, ignore_index=True)


def _with_assessor(
    work: Callable[[dict[str, Any], int], Tables],
    scene: dict[str, Any],
    seed: int,
    leaves_out: bool,
) -> Tables:
    assessor.FILE = LEFT_OUT / f"{site_of(scene['name'])}.json" if leaves_out else SHIPPED
    assessor.shipped_assessor.cache_clear()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tasks, entries = work(scene, seed)
    entries = entries.assign(name=entries["name"] + f"_{seed}")
    return tasks.assign(folder=scene["folder"]), entries.assign(folder=scene["folder"])


def calibration_errors(entries: pd.DataFrame, by: str) -> pd.Series:
    """Print how often each band of confidence is right, and return how far each is off."""
    bands = pd.concat(
        {key: shared_tool("run_lists")["calibration"](own) for key, own in entries.groupby(by)}
    )
    print(bands.round(2))
    return (bands["stated"] - bands["right"]).abs()


def _run_lists(scene: dict[str, Any], seed: int) -> Tables:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "scenes").mkdir()
        drawn = shared_tool("draw_tasks")["draw_scene"](folder, folder_of(scene), scene, seed, 4)
        (folder / "tasks.json").write_text(json.dumps([one for one in drawn if one]))
        tasks, entries = shared_tool("run_lists")["run_lists"](folder)
    return tasks, entries


def _report(tasks: pd.DataFrame, entries: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
    columns = ["targets", "listed", "repeats", "precision", "recall", "f1", "covered", "width"]
    surveys = tasks[tasks["folder"] == "surveys"]
    for groups in (
        surveys.groupby(surveys["name"].str[:-2]),
        tasks[tasks["folder"] == "scenes"].groupby("scene"),
        tasks.groupby(["folder", "family"]),
        tasks.groupby("folder"),
    ):
        more = {"median width": groups["width"].median(), "tasks": groups.size()}
        print(groups[columns].mean().assign(**more).round(3).to_string(), end="\n\n")
    return tasks, calibration_errors(entries, "folder")
