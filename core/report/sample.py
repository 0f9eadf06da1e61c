"""The report of an estimate from a checked sample."""

from __future__ import annotations

import numpy as np

from ..data.sample import STRATUM
from ..data.sources import CLASS
from ..io.raster.scene import Scene
from ..steps.sample_estimates import UNCOUNTED, SampleEstimate
from .classes import area_section, confusion_section
from .jobs import ReportDraft, write_report
from .page import INK, NAME_LENGTH, Image, Section, Table, area_text, count, finish, new_chart
from .pictures import raster_facts

TITLE = "Estimate from a checked sample"
MOST_NAMED = 3  # classes in the opening line


def report_areas(report: ReportDraft, scene: Scene, estimate: SampleEstimate) -> None:
    """Open with the class that was asked for, or else with the largest ones."""
    table, figures, confusion = estimate.table, estimate.figures, estimate.confusion
    ranked = table[:-1].sort_values("true_ha", ascending=False, kind="stable")
    named = table[table[CLASS] == estimate.chosen] if estimate.chosen else ranked[:MOST_NAMED]
    line = "; ".join(
        f"{'Class ' if row[CLASS].isdecimal() else ''}{row[CLASS][:NAME_LENGTH]}: "
        f"{area_text(row['true_ha'])} ha "
        f"({area_text(row['low_ha'])} to {area_text(row['high_ha'])})"
        for row in named.to_dict("records")
    )
    points = count(int(confusion.samples.sum()), "random point")
    text = (
        f"These are the true areas as {points} show them, with 95% intervals in brackets. They "
        "correct the map for the errors that the check found. The table below has every class."
    )
    headlines = {
        "points checked": f"{confusion.samples.sum():,.0f}",
        "ha mapped": area_text(table["hectares"].sum()),
        f"of the map is right ({figures['accuracy_low']:.0%} to {figures['accuracy_high']:.0%})": (
            f"{figures['accuracy']:.0%}"
        ),
    }
    areas = area_section(table.assign(value=table["value"].where(table["value"].notna(), "–")))
    sections = [areas, confusion_section(confusion, table[CLASS].tolist()[:-1])]
    write_report(report, scene, TITLE, headlines, sections, raster_facts(scene), (line, text))


def report_count(report: ReportDraft, scene: Scene, estimate: SampleEstimate) -> None:
    *_, whole = rows = estimate.table.to_dict("records")
    line = count(round(whole["count"]), "target")
    if whole["low"] < whole["high"]:
        line = f"About {line}, with a 95% interval of {whole['low']:,} to {whole['high']:,}"
    text = (
        f"The cells round {whole['samples']:,} of the map's {whole['peaks']:,} likeliest peaks "
        f"were checked, and held {count(whole['found'], 'target')}. Each stands for the unchecked "
        f"peaks of its stratum. Targets that the map was learned from count too. {UNCOUNTED}"
    )
    headlines = {
        "points checked": f"{whole['samples']:,}",
        "targets seen": f"{whole['found']:,}",
        "more estimated": f"{round(whole['count']) - whole['found']:,}",
    }
    cells = [
        [
            row[STRATUM].capitalize(),
            *(f"{row[name]:,.0f}" for name in ("peaks", "samples", "found", "count")),
            f"{row['low']:,} to {row['high']:,}",
        ]
        for row in rows
    ]
    header = ["Stratum", "Peaks", "Checked", "Targets seen", "Estimated", "95% interval"]
    note = (
        "The peaks are ranked by their confidence, and reach well below the end of the list of "
        "detections. If the last stratum holds few targets, few are likely to lie beyond it."
    )
    table = Table(header, cells, range(1, len(header)))
    sections = [Section("Targets by rank", [note], [_strata_chart(estimate)], table=table)]
    write_report(report, scene, TITLE, headlines, sections, raster_facts(scene), (line, text))


def _strata_chart(estimate: SampleEstimate) -> Image:
    strata = estimate.table[:-1]
    axes, places = new_chart("Targets", "", 1 + 0.35 * len(strata)), np.arange(len(strata))
    axes.barh(places, strata["found"], 0.6, color="#9db8dc", label="seen")
    spans = np.abs(strata[["low", "high"]].to_numpy().T - strata["count"].to_numpy())
    label = "estimated, with its 95% interval"
    axes.errorbar(strata["count"], places, xerr=spans, fmt="o", color=INK, label=label)
    axes.set_yticks(places, strata[STRATUM])
    axes.set_ylim(len(strata) - 0.4, -0.6)
    axes.grid(axis="y", visible=False)
    return Image(finish(axes), "The targets in each stratum, from the likeliest peaks down.")
