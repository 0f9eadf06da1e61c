"""What it costs in NAUC to take a large scene's statistics from a sample."""

from dataclasses import replace

import numpy as np

from ...core.data.background import Background
from ...core.io.maps.stream import Stream
from ...core.io.raster.scene import open_scene
from ...core.solvers.detectors.rules import pixel_scorer
from ...core.workflows import LearnOptions, learn_signature
from ...core.workflows.map import STATISTICS_PER_BAND, STATISTICS_PIXELS
from .draws import Task, drawn
from .fresh import SEEDS, Row, measure
from .timing import QUIET

SIDE, MOST_CHANGE = 2048, 0.005


def run() -> bool:
    table = measure(_both, lambda scene, seed: drawn(scene, seed, draws=1), SEEDS)
    change = table["sample"] - table["exact"]
    print(f"ACE on {len(table)} tasks, with exact statistics: {table['exact'].mean():.4f}.")
    print(
        f"From the sample, NAUC moves by {change.mean():+.4f} on average, {change.abs().mean():.4f}"
    )
    print(f"without the sign, and at most {change.abs().max():.4f}.")
    print(f"It moves by over {MOST_CHANGE} in {(change.abs() > MOST_CHANGE).mean():.0%} of them.")
    return bool(change.abs().mean() < MOST_CHANGE)


def _both(task: Task) -> Row:
    """No real scene here is large, so each is sampled as if its pixels were cut into many."""
    bands, rows, columns = task.cube.shape
    model = learn_signature(task.raster, task.labels, LearnOptions("mi-ace"), progress=QUIET)
    image = np.moveaxis(task.cube[model.bands.numbers - 1], 0, -1).astype(float)
    with open_scene(np.broadcast_to(np.float32(1), (bands, SIDE, SIDE))) as large:
        sample = Stream(large).sampled(max(STATISTICS_PIXELS, STATISTICS_PER_BAND * bands))
    cells = [np.mgrid[one.toslices()].reshape(2, -1) for one in (sample.strips if sample else ())]
    down, across = np.hstack(cells) * [[rows], [columns]] // SIDE
    found, own = {}, model.detector
    for name, pixels in {
        "exact": image.reshape(rows * columns, -1),
        "sample": image[down, across],
    }.items():
        background = Background.estimate(pixels[~np.isnan(pixels).any(axis=1)])
        score = pixel_scorer(replace(own, background=background, learned_against=own.background))
        found[name] = task.nauc(score(image.reshape(rows * columns, -1)).reshape(rows, columns))
    return dict(found)
