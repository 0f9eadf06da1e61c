"""The panel's timings, taken inside QGIS on each raster in the working folder."""

import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from qgis.core import QgsProject, QgsRectangle
from qgis.PyQt.QtCore import QTimer
from qgis.utils import iface

from ..bench.cube import SIDE
from ..bench.speed.cubes import CORNERS
from .hands import Hands

VIEW = 512
LASSOS, CLASSES = 12, 4


def time_marks() -> None:
    hands, paths = Hands(), sorted([*Path().glob("*.img"), *Path().glob("*.tif")])
    Path("seconds.json").write_text(json.dumps({one.stem: _timed(hands, one) for one in paths}))


def _timed(hands: Hands, path: Path) -> dict[str, float]:
    QgsProject.instance().removeAllMapLayers()
    iface.addRasterLayer(str(path))
    start = time.perf_counter()
    hands.settle()
    opening, shape = time.perf_counter() - start, hands.canvas.height() / hands.canvas.width()
    width = VIEW / shape**0.5  # the map is not square, so this gives it as many pixels
    hands.canvas.setExtent(QgsRectangle(0, SIDE - width * shape, width, SIDE))
    hands.canvas.refresh()
    hands.panel.marking.error.setValue(5)
    hands.settle()
    ticks: list[float] = []
    pulse = QTimer(interval=10, timeout=lambda: ticks.append(time.perf_counter()))
    pulse.start()
    clicks = [_follow(hands, partial(hands.click, (at + 8, SIDE - at - 8))) for at in CORNERS[:4]]
    hands.session.marks.history.setIndex(0)
    hands.press(hands.panel.cover)
    lassos = []
    for turn in range(LASSOS):
        hands.name_class(f"class {turn % CLASSES}")
        x, y = 60 + 100 * (turn % CLASSES), SIDE - 60 - 120 * (turn // CLASSES)
        square = [(x, y), (x + 40, y), (x + 40, y - 40), (x, y - 40)]
        lassos.append(_follow(hands, partial(hands.lasso, square)))
    pulse.stop()
    later, refined, listed = np.median(clicks[1:], axis=0).tolist()
    return {
        "opening": opening,
        "first mark": clicks[0][0],
        "later marks": later,
        "refined": refined,
        "listed": listed,
        "lassos": float(np.median(lassos, axis=0)[0]),
        "slowest lasso": float(np.max(lassos, axis=0)[0]),
        "refined classes": float(np.median(lassos, axis=0)[1]),
        "longest stall": float(np.diff(ticks).max()),
    }


def _follow(hands: Hands, mark: Callable[[], None]) -> tuple[float, float, float]:
    """Return the seconds until the sketch is on the screen, the full map is, and all is done."""
    previews: list[float] = []
    drawings: list[float] = []
    start, canvas, session = time.perf_counter(), hands.canvas, hands.session
    previewing = session.previewed.connect(lambda _: previews.append(time.perf_counter()))
    drawing = canvas.mapCanvasRefreshed.connect(lambda: drawings.append(time.perf_counter()))
    mark()
    hands.settle()
    session.previewed.disconnect(previewing)
    canvas.mapCanvasRefreshed.disconnect(drawing)
    sketch, full = (min(at for at in drawings if at > one) for one in (previews[0], previews[-1]))
    return sketch - start, full - start, time.perf_counter() - start
