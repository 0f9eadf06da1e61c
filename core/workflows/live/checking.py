"""What a sample says so far, while its answers are still coming."""

from __future__ import annotations

from collections.abc import Sequence

from pandas import DataFrame

from ... import log
from ...data.sources import CLASS
from ...data.style import NO_CLASS
from ...errors import BagsightError
from ...io.maps.score_map import on_band
from ...io.raster.scene import Raster, open_scene
from ...progress import Progress, job
from ...steps.checked_sample import read_points, require_same_map
from ..sample import estimate


@job
def map_of(sample: DataFrame, maps: Sequence[Raster], *, progress: Progress | None = None) -> int:
    """Return the position of the first map that has the values which a sample was drawn with."""
    for at, raster in enumerate(maps):
        try:
            with log.held_back(), open_scene(raster, holds_spectra=False) as scene:
                first = on_band(scene, 1)
                require_same_map(read_points(sample, None, first, {}), first)
        except BagsightError:
            continue
        return at
    raise BagsightError(
        "The map that this sample was drawn from is not in the project. Add it to get the estimate."
    )


@job
def estimate_so_far(
    raster: Raster, sample: DataFrame, *, progress: Progress | None = None
) -> tuple[str, list[str]]:
    """Return the count or the map's accuracy in a line, and then each class's true area."""
    with log.held_back():  # its warnings are of a sample that is not yet whole
        found = estimate(raster, sample)
    figures = found.figures
    if "count" in figures:
        count, low, high = (figures[f"count{end}"] for end in ("", "_low", "_high"))
        return f"About {count:,} targets (95% interval {low:,} to {high:,})", []
    right, low, high = (figures[f"accuracy{end}"] for end in ("", "_low", "_high"))
    areas = [
        f"{row[CLASS]} {log.figure(row['true_ha'], 3)} ha "
        f"({log.figure(row['low_ha'], 3)} to {log.figure(row['high_ha'], 3)})"
        for row in found.table.to_dict("records")
        if row[CLASS] != NO_CLASS
    ]
    return f"{right:.0%} of the map is right (95% interval {low:.0%} to {high:.0%})", areas
