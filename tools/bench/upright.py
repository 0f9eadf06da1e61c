"""How often linear eMIL gives a target lower scores than the ground that it lies on."""

import numpy as np

from ...core.data.arrays import Floats
from ...core.solvers.emil import fit_emil
from . import fresh
from .draws import Task, drawn
from .timing import QUIET

SEEDS = range(100)
NEGATIVE_BAGS, MOST_INVERTED = 80, 0.05
CLEAR_GAIN = 0.1  # in NAUC
GROUNDS = ("normal", "lopsided", "cluttered")


def run() -> bool:
    print(f"Of {len(SEEDS)} maps, those in which the target scores lower, or a deviation lower:")
    lifts = np.array([[lift(ground, seed) for seed in SEEDS] for ground in GROUNDS])
    for ground, row in zip(GROUNDS, lifts):
        print(f"{ground:10}{np.sum(row < 0):4}{np.sum(row < -1):4}")
    tasks = fresh.measure(_on_a_real_scene, drawn, fresh.SEEDS)
    print(f"Of the fresh tasks, those whose map gains over {CLEAR_GAIN} if it is negated:")
    print(tasks.groupby("family")["inverted"].agg(["sum", "size"]))
    return bool(max(np.mean(lifts < -1), tasks["inverted"].mean()) <= MOST_INVERTED)


def _on_a_real_scene(task: Task) -> fresh.Row:
    scores = fresh.Run.of(task.raster, task.labels, "emil").scores(task.raster)
    return {"inverted": task.nauc(-scores) > task.nauc(scores) + CLEAR_GAIN}


def lift(ground: str, seed: int) -> float:
    """Return by how many of the ground's deviations a target of 2 to 8 raises a pixel's score."""
    rng = np.random.default_rng([seed, GROUNDS.index(ground)])
    count = int(rng.choice([2, 3, 4, 6, 10]))
    size = int(rng.choice([16, 36, 100]))
    bands = int(rng.choice([3, 6, 12]))
    bright = rng.uniform(0.5, 1.5, bands)
    bags = _ground(ground, (count + NEGATIVE_BAGS, size), bright, rng)
    pixels = bags.reshape(-1, bands).copy()
    step = -bright + rng.normal(0, 0.15, bands)
    step *= rng.uniform(2, 8) / np.sqrt(step @ np.linalg.solve(np.cov(pixels.T), step))
    bags[:count, : rng.choice([1, 1, 3])] += step
    labels = np.arange(len(bags)) < count
    found = fit_emil([*bags], labels, pixels=True, validate=False, progress=QUIET).classifier
    return float(found.weights @ step / found.score_pixels(pixels).std())


def _ground(kind: str, shape: tuple[int, int], bright: Floats, rng: np.random.Generator) -> Floats:
    noise = rng.normal(size=(*shape, len(bright)))
    if kind == "lopsided":
        return 0.3 * noise + rng.exponential(size=(*shape, 1)) * bright
    if kind == "cluttered":
        heights = np.where(rng.random((*shape, 1)) < 0.006, rng.uniform(3, 12, (*shape, 1)), 0)
        return noise + heights * bright / np.linalg.norm(bright)
    return noise
