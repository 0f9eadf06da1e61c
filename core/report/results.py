"""The sections on the detections, and on their score against the truth."""

import numpy as np
from pandas import DataFrame

from ..data.scores import Scoring
from .page import ACCENT, INK, MAX_ROWS, Image, Section, Table, finish, new_chart, number, percent


def describe(review: str | None, bag: str | None) -> str:
    """Say in a few words where a detection stands."""
    if isinstance(review, str):
        return review
    return f"in a {bag} bag" if isinstance(bag, str) else "new"


def list_section(detections: DataFrame, in_degrees: bool) -> Section:
    if detections.empty:
        return Section("Field list", ["No detection is within the limit."])
    form = ".6f" if in_degrees else ".2f"
    rows = [
        [
            f"{row.rank:.0f}",
            number(row.score),
            percent(row.chance),
            *(number(value, form) for value in (row.x, row.y)),
            *(number(value, ".6f") for value in (row.lat, row.lon)),
            number(row.area_m2, ",.0f" if row.area_m2 >= 100 else ".3g"),
            describe(row.review, row.bag),
        ]
        for row in detections[: MAX_ROWS + 1].itertuples()
    ]
    header = ["Rank", "Score", "Background", "x", "y", "Latitude", "Longitude", "m²", "Status"]
    text = (
        "Each place is the centre of the detection's best pixel, in the raster's CRS and WGS 84. "
        "'Background' is the chance that the scene's ordinary variation made it. Another material "
        "that is like the target also gets a low one."
    )
    return Section("Field list", [text], table=Table(header, rows, range(8)))


def curve_section(scoring: Scoring) -> Section:
    limit = scoring.limit / scoring.hectares
    axes = new_chart("False alarms per hectare", "Targets found (%)")
    for counts, colour, dashes, label in (
        (scoring.false_detections, INK, "--", "false alarms as detections"),
        (scoring.false_pixels, ACCENT, "-", "as pixels"),
    ):
        rates = np.sort(counts[counts <= scoring.limit]) / scoring.hectares
        x, y = np.r_[0, rates, limit], np.r_[: len(rates) + 1, len(rates)] * 100 / len(counts)
        axes.step(x, y, dashes, where="post", color=colour, label=label, linewidth=2, clip_on=False)
    axes.fill_between(x, y, step="post", color=ACCENT, alpha=0.1)
    axes.set(xlim=(0, limit), ylim=(0, 104))
    text = (
        "As the threshold falls, targets are found and background is raised. NAUC is the shaded "
        "share of this chart: 1 if every target outscores all the background. Pixel AUC is the "
        "chance that a target's pixel outscores a background pixel, which is near 1 even for a map "
        "with many false alarms."
    )
    caption = (
        "Targets found against false alarms. A detection of many pixels is one place to visit."
    )
    return Section("Targets found against false alarms", [text], [Image(finish(axes), caption)])


def targets_section(targets: DataFrame) -> Section:
    order = targets["status"].map({"missed": 0, "found": 1}).fillna(2)
    table = targets.iloc[np.lexsort((targets["score"], order))]
    rows = [
        [str(name), row.status, number(row.score)]
        + [number(value, ",.0f") for value in (row.false_px, row.false_det)]
        for name, row in zip(table.index, table.itertuples(), strict=True)
    ]
    header = ["Feature", "Status", "Score", "False pixels as high", "False detections as high"]
    missed = (table["status"] == "missed").tolist()
    text = "The missed targets come first." if any(missed) else "No target was missed."
    return Section("Each target", [text], table=Table(header, rows, (2, 3, 4), missed))
