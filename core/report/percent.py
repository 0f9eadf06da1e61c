"""The report of a map of percent cover."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .. import log
from ..data import style
from ..data.model import Model
from ..io.labels.geometry import regrid
from ..io.labels.plots import PlacedPlots
from ..io.raster.scene import Scene
from ..progress import step
from ..solvers.percent.detector import PercentCover
from ..solvers.percent.total import Validation
from ..steps.percent_cover import Total
from ..transfer import names_of
from .jobs import MAX_PICTURED, ReportDraft, write_report
from .maps import Outlines
from .page import ACCENT, INK, Image, Section, Table, count, finish, new_axes, number
from .parts import map_title, read_overviews
from .pictures import percent_picture, raster_facts

LISTED = 10  # plots


def report_cover(
    report: ReportDraft,
    model: Model,
    total: Total,
    scenes: Sequence[Scene],
    maps: Sequence[Scene],
    placed: PlacedPlots | None = None,
) -> None:
    """Write the report of some scenes' maps. The plots are `placed` if it was learned on those."""
    validation, sections = PercentCover.required(model.detector).validation, []
    with step(0.6):
        overviews = read_overviews(scenes[:MAX_PICTURED])
    for at, (overview, drawn) in enumerate(zip(overviews, maps)):
        overlays, caption = [], overview.title
        if placed:
            shapes = regrid(placed.shapes.to_numpy(), scenes[0], overview.scene)
            overlays.append(Outlines(style.POSITIVE, [*shapes]))
            caption += " The plots are yellow."
        images = [Image(overview.picture(overlays), caption)]
        with step(0):
            images.append(Image(percent_picture(drawn), "The percent cover of each pixel."))
        sections.append(Section(map_title(scenes, at), images=images))
    sections.append(_validation_section(validation, placed))

    mean = total.hectares / total.mapped
    headlines = {
        "ha covered": total.rounded(total.hectares),
        "mean cover": f"{mean:.1%}",
        "points of error (RMSE)": number(100 * validation.rmse),
        "plots": f"{len(validation.observed):,}",
    }
    explanation = (
        f"That is {mean:.1%} of the {total.rounded(total.mapped)} ha that were mapped "
        f"({total.low / total.mapped:.1%} to {total.high / total.mapped:.1%}). {total.assumption}"
    )
    facts = raster_facts(scenes[0])
    if len(scenes) > 1:
        facts["Further rasters"] = ", ".join(names_of(scenes)[1:])
    facts["Bands"] = f"{len(model.bands)} in use, of {model.bands.total}"
    facts["Cover field"] = str(model.options.get("cover_field"))
    facts["Plots"] = f"{len(validation.observed):,}, at {count(validation.site_count, 'place')}"
    answer = total.answer, explanation
    write_report(report, scenes[0], "Percent cover", headlines, sections, facts, answer)


def _validation_section(validation: Validation, placed: PlacedPlots | None) -> Section:
    """Plot predicted against observed cover, and list the plots that differ most."""
    observed, predicted = 100 * validation.observed, 100 * validation.predicted
    top = max(observed.max(), predicted.max())
    axes = new_axes(4.2, 4.0)
    axes.plot([0, top], [0, top], color=INK, linewidth=0.8)
    axes.scatter(observed, predicted, 24, ACCENT, alpha=0.7, linewidths=0)
    axes.set(xlabel="Observed cover (%)", ylabel="Predicted cover (%)", aspect="equal")
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e9ecf1")
    image = Image(finish(axes), "Each dot is a plot. On the line, the prediction is right.")
    text = [
        "Each plot was predicted by a model that was learned without it and its near neighbours. "
        f"The root mean square error (RMSE) is {100 * validation.rmse:.3g} points of cover, and R² "
        f"is {validation.explained:.2f}. That includes the plots' own errors of judgement and of "
        "place. A single pixel is less sure than a plot."
    ]
    if not placed:
        text.append("These are the plots that the model was learned from, on its own raster.")
        return Section("Predicted against observed", text, [image])
    text.append("The table has the plots that differ most. Check their places and their values.")
    worst = np.argsort(-np.abs(validation.errors), kind="stable")[:LISTED]
    names = placed.shapes.index
    rows = [
        [log.shortened(str(names[k])), f"{observed[k]:.1f}%", f"{predicted[k]:.1f}%"] for k in worst
    ]
    table = Table(["Plot", "Observed", "Predicted"], rows, (1, 2))
    return Section("Predicted against observed", text, [image], table=table)
