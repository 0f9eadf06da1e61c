"""The demo's result, counted and drawn."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...core.data.arrays import Flags, Floats
from .scene import LABELLED, TARGETS, DemoScene

FALSE_ALARMS = 10
FOUND, MISSED, POLYGON = "#2ee6a8", "#ff5a5a", "#ffe14d"


def found(scene: DemoScene, scores: Floats) -> Flags:
    """Return which unlabelled targets score above all but `FALSE_ALARMS` background pixels."""
    background = np.ones(scores.shape, bool)
    background[tuple(scene.places.T)] = False
    threshold = np.sort(scores[background])[-FALSE_ALARMS - 1]
    return scores[tuple(scene.places[LABELLED:].T)] > threshold


def verdict(scene: DemoScene, scores: Floats) -> str:
    return f"{found(scene, scores).sum()} of {TARGETS - LABELLED} unlabelled targets found"


def draw(scene: DemoScene, maps: dict[str, Floats], path: Path) -> None:
    figure = Figure(figsize=(12, 4.8))
    figure.subplots_adjust(left=0.01, right=0.99, bottom=0.07, top=0.89, wspace=0.03)
    first, *others = figure.subplots(1, 1 + len(maps))
    _draw_scene(first, scene)
    for axes, (title, scores) in zip(others, maps.items()):
        _draw_map(axes, scene, title, scores)
    for axes in figure.axes:
        axes.set_axis_off()
    figure.supxlabel(
        f"Green rings: found within {FALSE_ALARMS} false alarms. Red: missed. Real AVIRIS Indian "
        "Pines scene (Baumgardner, Biehl and Landgrebe, CC BY 3.0); "
        "generated targets and polygons.",
        fontsize=9,
    )
    figure.savefig(path, dpi=110)


def _draw_scene(axes: Axes, scene: DemoScene) -> None:
    red_green_blue = [np.abs(scene.wavelengths - nm).argmin() for nm in (660, 550, 470)]
    colours = scene.cube[..., red_green_blue]
    low, high = np.percentile(colours, [1, 99.5], axis=(0, 1))
    axes.imshow(np.clip((colours - low) / (high - low), 0, 1), interpolation="nearest")
    for polygon in scene.polygons:
        axes.plot(*(np.array(polygon.exterior.xy) - 0.5), color=POLYGON, linewidth=1.5)
    axes.set_title(f"Input: {LABELLED} rough polygons\neach holds part of one pixel of target")


def _draw_map(axes: Axes, scene: DemoScene, title: str, scores: Floats) -> None:
    low, high = np.percentile(scores, [50, 99.95])
    axes.imshow(scores, cmap="magma", vmin=low, vmax=high, interpolation="nearest")
    rows, columns = scene.places[LABELLED:].T
    rings = np.where(found(scene, scores), FOUND, MISSED)
    axes.scatter(columns, rows, s=170, facecolors="none", edgecolors=rings.tolist(), linewidths=1.4)
    axes.set_title(f"{title}\n{verdict(scene, scores)}")
