"""Reading many small windows, in a file whose blocks may be far larger than they are."""

from collections import ChainMap, defaultdict

import numpy as np
from rasterio.io import DatasetReader
from rasterio.windows import Window, union

from ..data.arrays import Floats, Indices
from ..progress import Progress
from .layout import LARGEST_WINDOW_BYTES, MB
from .scene import Scene
from .threads import in_threads, in_turn

COSTLY_BLOCK = 4 * MB


def read_windows(scene: Scene, windows: list[Window], progress: Progress) -> list[Floats]:
    """Read together the windows that start in one block, so that it is decoded once."""
    reader, decoder, groups = scene.reader, scene.decoder, defaultdict(list)
    for one in windows:
        groups[one.row_off // scene.layout.rows, one.col_off // scene.layout.columns].append(one)

    def each(dataset: DatasetReader, group: list[Window], _: Progress) -> dict[Window, Floats]:
        return {one: decoder.decode(*reader.read(dataset, one))[0] for one in group}

    def at_once(dataset: DatasetReader, group: list[Window], _: Progress) -> dict[Window, Floats]:
        whole = union(*group)
        stored, hidden = reader.read(dataset, whole)
        rows = {one: _rows_within(one, whole) for one in group}
        return {one: decoder.decode(stored[at], hidden[at])[0] for one, at in rows.items()}

    is_costly = len(windows) > 1 and COSTLY_BLOCK <= reader.block_bytes <= LARGEST_WINDOW_BYTES
    run, job = (in_threads, at_once) if is_costly else (in_turn, each)
    found = ChainMap(*run(scene, job, groups.values(), len(groups), progress))
    return [found[one].reshape(one.height, one.width, -1) for one in windows]


def _rows_within(part: Window, whole: Window) -> Indices:
    """Return where a window's pixels come among those of one that holds it."""
    rows = np.arange(part.height) + part.row_off - whole.row_off
    columns = np.arange(part.width) + part.col_off - whole.col_off
    return (rows[:, None] * whole.width + columns).ravel()
