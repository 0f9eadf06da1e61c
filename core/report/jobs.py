"""Each job's report, put together from its parts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from geopandas import GeoSeries
from pandas import DataFrame

from .. import log
from ..credentials import file_name, without_secrets
from ..data import style
from ..data.model import TARGET, Model
from ..data.scores import Scoring
from ..data.sources import CLASS
from ..io.draft import Draft
from ..io.maps.detections import Detections
from ..io.maps.score_map import ScoreMap
from ..io.output import Outputs, PathLike
from ..io.raster.scene import Scene
from ..progress import check_cancelled, current, step
from ..steps.learning import Learning
from ..steps.list_summary import answer, explanation
from .classes import class_section
from .maps import Outlines
from .page import Image, Page, Section, count
from .parts import (
    TAGGED,
    Facts,
    bags_picture,
    detection_sections,
    label_headlines,
    learning_facts,
    learning_sections,
    list_headlines,
    read_overviews,
    with_counts,
)
from .pictures import raster_facts, score_picture
from .sections import (
    curve_section,
    short_name,
    targets_section,
)

MAX_PICTURED = 6  # rasters


@dataclass(frozen=True)
class Report:
    """An HTML report to write. Where a job takes one, a bare path serves too.

    Args:
        path: The file to write.
        command: A command that repeats the run, to show in the report.
        caveats: What that command cannot carry, such as a selection of features.
        raster_name: The name for the heading, if not that of the raster's file.
    """

    path: PathLike
    command: str = ""
    caveats: Sequence[str] = ()
    raster_name: str = ""


@dataclass(frozen=True)
class ReportDraft:
    """A report as it was asked for, and the draft of its file."""

    asked: Report
    draft: Draft


def claim_report(outputs: Outputs, report: Report | PathLike | None) -> ReportDraft | None:
    if not report:
        return None
    asked = report if isinstance(report, Report) else Report(report)
    return ReportDraft(asked, outputs.claim(asked.path))


def report_learning(report: ReportDraft, learned: Learning) -> None:
    """Write the report of "Learn" or of "Train eMIL"."""
    data, model = learned.data, learned.model
    with step(0.4):
        overviews = read_overviews(data.survey.scenes[:MAX_PICTURED])
    with step(0.6):
        sections = learning_sections(learned)
    sections.append(Section("The bags", images=[bags_picture(one, learned) for one in overviews]))
    headlines = {"positive bags": f"{len(data.bags.positive):,}"} | label_headlines(learned)
    if all(accuracies := [fit.accuracy for fit in model.fits.values()]):
        mean = np.mean([one.balanced for one in accuracies if one])
        headlines["accuracy on held-out bags"] = f"{mean:.0%}"
    title = model.detector.TITLE
    write_report(report, data.scene, title, headlines, sections, learning_facts(model, data))


def report_finding(
    report: ReportDraft,
    learned: Learning,
    surfaces: Sequence[ScoreMap],
    detections: Detections,
) -> None:
    """Write the report of "Find targets"."""
    data = learned.data
    with step(0.25):
        overviews = read_overviews(data.survey.scenes)
    pictures = [bags_picture(one, learned) for one in overviews[:MAX_PICTURED]]
    with step(0.35):
        sections = detection_sections(overviews, pictures, surfaces, detections)
    with step(0.4):
        sections += learning_sections(learned, detections.listed)
    headlines = list_headlines(detections) | label_headlines(learned)
    facts = learning_facts(learned.model, data)
    facts["Area mapped"] = f"{log.figure(detections.hectares)} ha"
    title = _found(learned.model)
    write_report(report, data.scene, title, headlines, sections, facts, _opening(detections))


def report_search(
    report: ReportDraft, scene: Scene, surface: ScoreMap, detections: Detections
) -> None:
    """Write the report of "Find library materials"."""
    sections, facts = _listed(scene, surface, detections)
    table = with_counts(DataFrame({CLASS: surface.classes}), detections.table)
    sections.insert(1, class_section(table, "How often each spectrum that was sought is found."))
    title, headlines = "Library materials found", list_headlines(detections)
    write_report(report, scene, title, headlines, sections, facts, _opening(detections))


def report_applied(
    report: ReportDraft, model: Model, scene: Scene, surface: ScoreMap, detections: Detections
) -> None:
    """Write the report of "Apply a target model"."""
    sections, facts = _listed(scene, surface, detections)
    facts["Model"] = f"learned by {model.method} on {model.bands}"
    headlines = list_headlines(detections)
    write_report(report, scene, _found(model), headlines, sections, facts, _opening(detections))


def _listed(scene: Scene, surface: ScoreMap, detections: Detections) -> tuple[list[Section], Facts]:
    """Return the sections and the facts of a list that was made with no learning."""
    with step(0.4):
        (overview,) = read_overviews([scene])
    picture = Image(overview.picture([]), overview.title)
    sections = detection_sections([overview], [picture], [surface], detections)
    return sections, raster_facts(scene) | {"Area mapped": f"{log.figure(surface.hectares)} ha"}


def _found(model: Model) -> str:
    only = model.options.get("positive_value") or log.list_some(model.detectors)
    return "Targets found" if only == TARGET else f"Targets found: {only}"


def report_scoring(
    report: ReportDraft,
    scoring: Scoring,
    targets: DataFrame,
    classes: DataFrame,
    shapes: GeoSeries,
    training: GeoSeries,
    surface: ScoreMap,
) -> None:
    """Write the report of "Score detection map". `shapes` are those of the targets."""
    found, missed = (
        shapes[targets["status"].to_numpy() == status] for status in ("found", "missed")
    )
    overlays = [
        Outlines(style.UNUSED, training.to_numpy()),
        Outlines(style.CONFIRMED, found.to_numpy()),
        Outlines(style.REJECTED, missed.to_numpy(), [*map(short_name, missed.index[:TAGGED])]),
    ]
    caption = "Found targets are green, missed ones red with their ids, and training areas grey."
    with step(0.7):
        picture = Image(score_picture(surface, overlays), caption)
    sections = [curve_section(scoring), Section("Map", images=[picture])]
    if len(classes) > 1:
        sections.insert(0, class_section(classes, "Each class is scored by itself."))
    sections.append(targets_section(targets))
    headlines = {
        "NAUC": f"{scoring.nauc:.3f}",
        "pixel AUC": f"{scoring.auc:.4f}",
        "targets found": f"{len(found):,} of {len(scoring.peaks):,}",
        "false-alarm pixels allowed": f"{scoring.limit:,.0f}",
    }
    facts = raster_facts(surface.scene) | {
        "Truth": f"{count(len(targets), 'target')}, of which {len(scoring.peaks):,} are scored",
        "Background": f"{log.figure(scoring.hectares)} ha",
    }
    write_report(report, surface.scene, "Detection map score", headlines, sections, facts)


def _opening(detections: Detections) -> tuple[str, str]:
    return answer(detections).capitalize(), explanation(detections)


def write_report(
    report: ReportDraft,
    scene: Scene,
    title: str,
    figures: Facts,
    sections: list[Section],
    facts: Facts,
    answer: tuple[str, str] | None = None,
) -> None:
    """Write a page. The `answer` that it opens with is a line and then a paragraph."""
    check_cancelled()
    name = report.asked.raster_name or file_name(scene.name).name
    page, journal = Page(title, name, figures, sections, facts), current().journal
    page = replace(
        page,
        journal=journal,
        command=without_secrets(report.asked.command),
        caveats=report.asked.caveats,
        answer=answer,
    )
    report.draft.write_text(page.html())
