"""What a report shows of a raster: its facts, its overviews, and close-ups of the detections."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from rasterio.crs import CRS
from rasterio.windows import Window
from shapely import Geometry, box

from ..data.arrays import Floats
from ..io.ground import ground_steps
from ..io.pictures import highest_scores, overview_step, read_thinned
from ..io.scene import Scene
from ..io.score_map import ScoreMap
from ..progress import Progress
from ..report.drawing import image_uri
from ..report.maps import Frame, Overlay, draw_map, in_colour, on_ramp, stretch_of, svg_path
from ..report.page import Chip
from ..report.results import describe
from .extract import Detections

CHIPS = 16
CHIP_SIDES = 21, 201  # in pixels: the least, and the most that is shown of a large object


@dataclass(frozen=True, eq=False)
class Ground:
    """A scene on three bands, an overview of it, and the stretch that all its pictures share."""

    scene: Scene
    overview: Floats
    stretch: Floats

    @classmethod
    def read(cls, scene: Scene, progress: Progress) -> "Ground":
        scene = scene.select(scene.bands.colours)
        overview = read_thinned(scene, overview_step(scene.window), progress)
        return cls(scene, overview, stretch_of(overview))

    @property
    def title(self) -> str:
        bands = self.scene.bands
        if bands.wavelengths is None:
            return "Bands {}, {} and {} as red, green and blue.".format(*bands.numbers)
        return "The scene at {:.0f}, {:.0f} and {:.0f} nm.".format(*bands.wavelengths)

    def picture(self, overlays: Sequence[Overlay]) -> str:
        return draw_map(in_colour(self.overview, self.stretch), _frame(self.scene), overlays)

    def chips(self, surface: ScoreMap, detections: Detections, progress: Progress) -> list[Chip]:
        chips: list[Chip] = []
        rows = detections.table[:CHIPS].itertuples()
        for row, outline, peak in zip(rows, detections.outlines, detections.peaks, strict=False):
            progress.report(len(chips) / CHIPS)
            window = _around(outline, peak, self.scene)
            colours = in_colour(self.scene.read(window), self.stretch)
            scores = on_ramp(surface.tile(window).scores, surface.spread)
            view = " ".join(map(str, window.flatten()))
            near = outline.intersection(_padded(window))
            title, detail = (
                f"Rank {row.rank:.0f}",
                f"score {row.score:.3g}, {describe(row.review, row.bag)}",
            )
            sources = image_uri(colours), image_uri(scores)
            chips.append(Chip(title, detail, sources, view, svg_path(near)))
        return chips


def score_picture(surface: ScoreMap, overlays: Sequence[Overlay], progress: Progress) -> str:
    frame = _frame(surface.scene)
    scores = highest_scores(surface, frame.step, progress)
    return draw_map(on_ramp(scores, surface.spread), frame, overlays, surface.spread)


def raster_facts(scene: Scene) -> dict[str, str]:
    size = f"{scene.dataset.width:,} by {scene.dataset.height:,} pixels"
    if not scene.crs:
        return {"Raster": size, "CRS": "none, so a pixel counts as a metre"}
    across, down = _pixel_size(scene)
    return {"Raster": f"{size} of {across:.3g} by {down:.3g} m", "CRS": _crs_name(scene.crs)}


def _crs_name(crs: CRS) -> str:
    """An ENVI header's CRS has no name of its own, but is usually a known one."""
    code = crs.to_authority()
    name = re.match(r'\w+\["([^"]*)"', (CRS.from_authority(*code) if code else crs).to_wkt())
    return f"{name[1]} ({':'.join(code)})" if name and code else crs.to_proj4() or "local"


def _pixel_size(scene: Scene) -> Floats:
    centre = np.array([[scene.dataset.width, scene.dataset.height]]) / 2
    return np.linalg.norm(ground_steps(centre, scene)[0], axis=1)


def _frame(scene: Scene) -> Frame:
    metres = float(_pixel_size(scene)[0]) if scene.crs else None
    return Frame(scene.dataset.width, scene.dataset.height, overview_step(scene.window), metres)


def _around(outline: Geometry, peak: Floats, scene: Scene) -> Window:
    """Return a square on the peak that shows the object, moved if need be to lie on the raster."""
    reach = np.abs(np.reshape(outline.bounds, (2, 2)) - peak).max()
    whole = np.array([scene.dataset.width, scene.dataset.height])
    size = np.minimum(int(np.clip(2 * int(1.4 * reach) + 1, *CHIP_SIDES)), whole)
    corner = np.clip(peak.astype(int) - size // 2, 0, whole - size)
    return Window(*corner.tolist(), *size.tolist())


def _padded(window: Window) -> Geometry:
    left, top, width, height = window.flatten()
    return box(left - 1, top - 1, left + width + 1, top + height + 1)
