"""How time and memory grow with ten times the pixels, for every map, extraction and learning."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from ....core import workflows
from ....core.workflows import LearnOptions
from ..timing import QUIET, apart, cost
from .cubes import ENLARGED, Cubes, labels, warm

# Runs vary by a fifth, so each bound is a quarter worse than the worst in docs/benchmarks.md.
MOST_MEGABYTES, MOST_TILED_MEGABYTES = 290, 880
MOST_TIME, MOST_LEARNING = 11.6, 2.25  # times as long on ten times the pixels
SAME_MEGABYTES = 30  # what the allocator alone can add from run to run

Job = Callable[..., object]


def run(cubes: Cubes) -> bool:
    print("\nThe cube, and one of ten times the pixels: seconds, and megabytes above idle.")
    plain, tiled = ((cubes.small(name), cubes.large(name)) for name in ENLARGED)
    maps = _maps(cubes)
    passed = True
    for name, job in maps.items():
        passed &= _holds(*_compare(name, job, plain))
    for name in ("ace, scene", "blend, scene", "unmix"):
        ratio, least, most = _compare(f"{name}, tiled", maps[name], tiled)
        passed &= ratio <= MOST_TIME and max(least, most) <= MOST_TILED_MEGABYTES
    scores = cubes.small("scores.tif"), cubes.large("scores.tif")
    for cube, output in zip(plain, scores):
        workflows.detection_map(cube, cubes.model("mi-ace"), output, progress=QUIET)
    passed &= _holds(*_compare("extraction", workflows.extract_detections, scores))
    print(
        f"Bounds: {MOST_TIME:g} times as long, and {MOST_MEGABYTES} MB, the same on both, or "
        f"{MOST_TILED_MEGABYTES} MB on tiles."
    )

    learners: dict[str, Job] = {
        m: partial(workflows.learn_signature, labels=labels(), options=LearnOptions(m))
        for m in ("auto", "efumi", "mi-ace")
    }
    learners["eMIL"] = partial(workflows.train_emil, labels=labels())
    for suffix, files in (("", plain), (", tiled", tiled)):
        for name, job in learners.items():
            passed &= _compare(f"learning {name}{suffix}", job, files)[0] <= MOST_LEARNING
    print(f"Bound: learning takes at most {MOST_LEARNING:g} times as long.")
    return passed


def _maps(cubes: Cubes) -> dict[str, Job]:
    def job(workflow: Callable[..., object], **options: object) -> Job:
        return partial(workflow, output=cubes.small("map.tif"), **options)

    detect = partial(job, workflows.detection_map)
    auto, efumi = cubes.model("auto"), cubes.model("efumi")
    return {
        "ace, scene": detect(model=auto, detector="ace", background="scene"),
        "blend, scene": detect(model=auto, background="scene"),
        "blend": detect(model=auto),
        **{name: detect(model=efumi, detector=name) for name in ("smf", "cem", "sam", "abundance")},
        "unmix": job(workflows.abundance_maps, endmembers=efumi),
        "eMIL": job(workflows.apply_emil, model=cubes.model("linear")),
        "eMIL, 5 x 5": job(workflows.apply_emil, model=cubes.model("linear"), window=5),
        "eMIL, rbf": job(workflows.apply_emil, model=cubes.model("rbf")),
    }


def _compare(name: str, job: Job, files: tuple[Path, Path]) -> tuple[float, float, float]:
    costs = []
    for file in files:
        warm(file)
        costs.append(apart(partial(_quietly, job, file)))
    (short, least), (long, most) = costs
    print(
        f"{name:24}{short:7.2f} s{long:8.2f} s  ratio{long / short:5.1f}"
        f"{least:7.0f} MB{most:6.0f} MB",
        flush=True,
    )
    return long / short, least, most


def _quietly(job: Job, file: Path) -> tuple[float, float]:
    return cost(partial(job, file, progress=QUIET))


def _holds(ratio: float, least: float, most: float) -> bool:
    return (
        ratio <= MOST_TIME and max(least, most) <= MOST_MEGABYTES and most <= least + SAME_MEGABYTES
    )
