"""The panel's timings, taken inside QGIS on each raster in the working folder."""

import json
import time
from pathlib import Path

import numpy as np
from qgis.core import QgsProject, QgsRectangle
from qgis.PyQt.QtCore import QTimer
from qgis.utils import iface

from ..bench.cube import SIDE
from ..bench.speed.cubes import CORNERS
from .hands import Hands

VIEW = 512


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
    drawn, ticks, firsts, refined = [], [], [], []
    link = hands.session.previewed.connect(lambda _: drawn.append(time.perf_counter()))
    pulse = QTimer(interval=10, timeout=lambda: ticks.append(time.perf_counter()))
    pulse.start()
    for at in CORNERS[:4]:
        drawn.clear()
        start = time.perf_counter()
        hands.click((at + 8, SIDE - at - 8))
        hands.settle()
        firsts.append(drawn[0] - start)
        refined.append(drawn[-1] - start)
    pulse.stop()
    hands.session.previewed.disconnect(link)
    return {
        "opening": opening,
        "first mark": firsts[0],
        "later marks": float(np.median(firsts[1:])),
        "refined": float(np.median(refined)),
        "longest stall": float(np.diff(ticks).max()),
    }
