"""What the judge is fitted on: the evidence on every candidate of a task, and how it really did."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.data.arrays import Floats, Indices, neighbour_means
from ...core.data.space import Space
from ...core.io.raster.scene import open_scene
from ...core.solvers.auto.bank import WAYS, expert
from ...core.solvers.auto.evidence import try_all
from ...core.solvers.auto.learner import FOLDS
from ...core.solvers.auto.scoring import Committee
from ...core.solvers.auto.views import make_examples, make_kernel, scene_rows
from ...core.solvers.diagnosis import Folds
from ...core.steps.training_set import read_training_set
from ..bench.draws import Task, at_random, drawn, harder
from ..bench.timing import QUIET

BACKGROUND_PIXELS, TARGET_PIXELS = 8000, 800
RANDOM_SHARE = 0.12


@dataclass(frozen=True, eq=False)
class Record:
    """A task, with a row for each candidate. `starts` has the first column of each target."""

    scene: str
    family: str
    kind: str
    evidence: Floats
    background: np.ndarray
    targets: np.ndarray
    starts: Indices
    limit: float

    def nauc(self, weights: Floats) -> Floats:
        """Return the NAUC of the blend by each row of weights."""
        single = weights.astype(np.float32)
        usual = np.sort(single @ self.background.astype(np.float32), axis=1)
        peaks = np.maximum.reduceat(single @ self.targets.astype(np.float32), self.starts, axis=1)
        ranks = np.array([row.searchsorted(own) for row, own in zip(usual, peaks)])
        return np.clip(1 - (1 - ranks / usual.shape[1]) / self.limit, 0, 1).mean(axis=1)


def records(scene: dict[str, Any], seed: int, is_hard: bool) -> list[Record]:
    """Record the tasks of one draw on one scene, and a few of them again with random labels."""
    tasks, rng = list((harder if is_hard else drawn)(scene, seed)), np.random.default_rng(seed)
    random = (
        at_random(t, rng) for t in tasks if len(t.positive) > 1 and rng.random() < RANDOM_SHARE
    )
    with QUIET.running():
        return [_record(task) for task in [*tasks, *(t for t in random if t.truth.max() > 1)]]


def _record(task: Task) -> Record:
    with open_scene(task.raster) as scene:
        data = read_training_set([scene], task.labels, "auto", "", seed=0)
    rows = scene_rows(data.bags)
    space = Space.estimate(data.bags.pixels[rows], data.bags.around(rows))
    kernel = make_kernel(data.bags, space, np.random.default_rng(0))
    examples = make_examples(Folds.deal(data.bags, 0, FOLDS), space, kernel)
    trials = try_all(examples)
    alone = [
        [expert(examples, WAYS[number % len(WAYS)], filters[-1], levels[-1])]
        for number, (filters, levels) in enumerate(zip(trials.filters, trials.levels))
    ]
    rng, truth = np.random.default_rng(0), task.truth.ravel()
    background = rng.permutation(np.flatnonzero(truth == 1))[:BACKGROUND_PIXELS]
    targets = rng.permutation(np.flatnonzero(truth > 1))[:TARGET_PIXELS]
    targets = targets[np.argsort(truth[targets], kind="stable")]
    image = np.ascontiguousarray(np.moveaxis(task.cube[data.scene.bands.numbers - 1], 0, -1))
    both = (
        one.reshape(truth.size, -1)[np.r_[background, targets]]
        for one in (image, neighbour_means(image))
    )
    heights = np.nan_to_num(
        Committee(space, kernel, [[blend] for blend in alone]).apart(*both).T, nan=-9
    )
    low, high = np.split(np.clip(heights, -6e4, 6e4).astype(np.float16), [len(background)], axis=1)
    starts = np.unique(truth[targets], return_index=True)[1]
    return Record(
        task.scene, task.family, task.kind, trials.evidence, low, high, starts, task.limit
    )
