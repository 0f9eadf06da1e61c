"""What a count is sampled from: the peaks of a map of scores, each with a cell of ground.

A cell is the ground that is nearer to its peak than to any other, up to a few radii of a target.
No two overlap, so a target's middle lies in one at most, however many peaks the target has. And
targets that share a peak, or lie just beside one, are still counted.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import shapely
from pandas import concat
from scipy.spatial import cKDTree
from shapely import Geometry

from .. import log
from ..data.arrays import Floats, Indices
from ..data.exemplars import MAX_RADIUS
from ..data.options import MAX_DETECTIONS
from ..errors import BagsightError
from ..io.maps.score_map import ScoreMap
from ..progress import check_cancelled
from ..solvers.sample_design import are_apart
from .candidates import HOPEFUL
from .pools import Pool, exemplars_for, open_pools
from .rating import rate
from .reviews import read_verdicts

# A cell reaches this many radii of a target, and as many pixels more. A peak below the cut is
# dropped if a better one is within half of that, since it would only split a target's ground.
REACH = 4
# The peaks reach down to so many times the list's length, the sample's size, and the most targets
# that the list allows for. Without the last, a map of weeds had 18% of them in no cell.
PER_LISTED, PER_POINT, PER_POSSIBLE = 3, 2, 2
MOST_PER_POINT = 10  # unless the list is longer
TYPICAL_PATCHES = 10  # the highest, which give a target's size if the map has no exemplars


@dataclass(frozen=True, eq=False)
class Peaks:
    """A map's peaks, from the likeliest target down.

    Args:
        places, confidences: The row and the column of each, and its chance of being a target.
        listed: How many of them the default list of detections holds.
        reach: How far a cell reaches from its peak, in pixels.
    """

    places: Indices
    confidences: Floats
    listed: int
    reach: float

    def cells(self, chosen: Indices, height: int, width: int) -> np.ndarray:
        """Outline the cells of some of the peaks, on a grid of this size."""
        centres = self.places[:, ::-1] + 0.5
        tree, frame = cKDTree(centres), shapely.box(0, 0, width, height)
        cells = np.empty(len(chosen), object)
        for at, centre in enumerate(centres[chosen]):
            check_cancelled()
            cell = shapely.Point(centre).buffer(self.reach, quad_segs=8) & frame
            for other in centres[tree.query_ball_point(centre, 2 * self.reach)]:
                if (other != centre).any():
                    cell &= _nearer_half(centre, other, 2 * self.reach)
            cells[at] = cell
        return cells


def find_peaks(surface: ScoreMap, size: int, depth: int = 0) -> Peaks:
    """Return the `depth` likeliest peaks, or as many as suit the map and a sample of this size."""
    scene, exemplars = surface.scene, exemplars_for(surface, {}, None)
    if exemplars and all(one.is_cover for one in exemplars.values()):
        log.warn(
            "The target is spread like land cover, so a count may mean little. For its area, make "
            "a class map with 'Map classes from rough labels', and draw the sample from that."
        )
    most = min(MOST_PER_POINT * size, MAX_DETECTIONS)
    judged = read_verdicts(None, scene)
    with open_pools(surface, exemplars, depth or most) as pools:
        if all(pool.table.empty for pool in pools):
            raise BagsightError(f"The map '{scene.name}' has no peak, so nothing can be counted.")
        ratings = [rate([pool], [scene], None, judged) for pool in pools]
        reach = REACH * (max(map(_radius, pools)) + 1)
    table = concat(one.tables[0].assign(cut=one.cut) for one in ratings)
    table["is_listed"] = (table["confidence"] >= table["cut"]) & ~table["is_extra"]
    table = table.sort_values(["is_listed", "confidence"], ascending=False, kind="stable")
    table = table.drop_duplicates(["row", "column"])
    listed, places = int(table["is_listed"].sum()), table[["row", "column"]].to_numpy(np.intp)
    is_kept = are_apart(places, listed, reach / 2)
    places, confidences = places[is_kept], table["confidence"].to_numpy()[is_kept]
    if not depth:
        if exemplars:
            possible = PER_POSSIBLE * sum(one.count.high for one in ratings)
        else:  # common targets do not stand out, so the list says nothing of their number
            heights = surface.values_at(surface.places_of(*places.T)) - surface.spread.median
            possible = int(np.sum(heights > HOPEFUL * heights.max()))
        depth = max(PER_LISTED * listed, PER_POINT * size, min(possible, most))
    return Peaks(places[:depth], confidences[:depth], min(listed, depth), reach)


def _radius(pool: Pool) -> float:
    if pool.radius:
        return pool.radius
    pixels = pool.outline(pool.table[:TYPICAL_PATCHES])["pixels"].median()
    return min(float(np.sqrt(pixels / np.pi)), MAX_RADIUS)


def _nearer_half(centre: Floats, other: Floats, side: float) -> Geometry:
    """Return the ground that is nearer to the centre than to the other, as far as a `side`."""
    middle = (centre + other) / 2
    back = 2 * side * (centre - other) / np.linalg.norm(centre - other)
    along = np.array([back[1], -back[0]])
    return shapely.Polygon(middle + np.array([along, -along, back - along, back + along]))
