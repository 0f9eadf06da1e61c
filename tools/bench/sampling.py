"""What it costs in NAUC to take a large scene's statistics from a sample."""

from collections.abc import Callable

import numpy as np

from ...core.data.background import Background
from ...core.io.maps.stream import Stream
from ...core.io.raster.scene import open_scene
from ...core.transfer.background import STATISTICS_PER_BAND, STATISTICS_PIXELS
from ...core.workflows import LearnOptions, learn_signature
from .draws import Task, drawn
from .fresh import SEEDS, Row, measure
from .timing import QUIET

SIDE, MOST_CHANGE = 2048, 0.005
# From a cell of the large scene to one of the small. Stretched, a strip holds few distinct pixels.
WAYS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "repeated": lambda cells, shape: cells % shape,
    "stretched": lambda cells, shape: cells * shape // SIDE,
}


def run() -> bool:
    table = measure(_both, lambda scene, seed: drawn(scene, seed, draws=1), SEEDS)
    changes = table[[*WAYS]].sub(table["exact"], axis=0)
    print(f"ACE on {len(table)} tasks, with exact statistics: {table['exact'].mean():.4f}.")
    for way, change in changes.items():
        size = change.abs()
        print(
            f"{way}: NAUC moves by {change.mean():+.4f} on average, {size.mean():.4f} without the "
            f"sign, at most {size.max():.4f}, and over {MOST_CHANGE} in "
            f"{(size > MOST_CHANGE).mean():.0%} of the tasks."
        )
    return bool(changes["repeated"].abs().mean() < MOST_CHANGE)


def _both(task: Task) -> Row:
    """No real scene here is large, so each is sampled as if it were repeated, or stretched."""
    bands, rows, columns = task.cube.shape
    model = learn_signature(task.raster, task.labels, LearnOptions("mi-ace"), progress=QUIET)
    image = np.moveaxis(task.cube[model.bands.numbers - 1], 0, -1).astype(float)
    with open_scene(np.broadcast_to(np.float32(1), (bands, SIDE, SIDE))) as large:
        sample = Stream(large).sampled(max(STATISTICS_PIXELS, STATISTICS_PER_BAND * bands))
    cells = [np.mgrid[one.toslices()].reshape(2, -1) for one in (sample.strips if sample else ())]
    samples = {"exact": image.reshape(rows * columns, -1)}
    for name, way in WAYS.items():
        samples[name] = image[tuple(way(np.hstack(cells), np.array([[rows], [columns]])))]
    found, direction = {}, model.detector.spectra - model.background.mean
    for name, pixels in samples.items():
        background = Background.estimate(pixels[~np.isnan(pixels).any(axis=1)])
        score = background.cosines(direction)
        found[name] = task.nauc(score(image.reshape(rows * columns, -1)).reshape(rows, columns))
    return dict(found)
