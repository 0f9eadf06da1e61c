"""Each job's report: the sections that apply, and the pictures and facts that they need."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from geopandas import GeoSeries
from pandas import DataFrame

from ..data import style
from ..data.options import LIKELY
from ..data.scores import Scoring
from ..io.labels.geometry import describe_length
from ..io.maps.score_map import ScoreMap
from ..io.output import PathLike, refuse_overwrite, staged
from ..io.raster.scene import Scene
from ..progress import Journal, Progress, check_cancelled, current
from ..report.maps import Overlay
from ..report.page import Image, Page, Section, count
from ..report.sections import (
    bag_colours,
    comparison_sections,
    convergence_sections,
    curve_section,
    diagnosis_section,
    is_flagged,
    list_section,
    short_name,
    spectrum_section,
    targets_section,
)
from ..solvers.detectors import bag_scores
from .extract import Detections
from .report_pictures import Overview, raster_facts, score_picture
from .training_set import Learned

TAGGED = 30  # the most detections or targets that a picture names
Facts = dict[str, str]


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


@contextmanager
def staged_outputs(
    scene: Scene, report: Report | PathLike | None, model: PathLike | None, *others: PathLike | None
) -> Iterator[tuple[Report | None, Path | None]]:
    """Yield drafts of any `report` and `model` file, which move into place if the block succeeds.

    Neither they nor the `others` may replace a file of the `scene`. Call this before the work, so
    that a folder that cannot be written costs no waiting.
    """
    report = report if report is None or isinstance(report, Report) else Report(report)
    refuse_overwrite([model, *others, report.path if report else None], scene.cube.files)
    with ExitStack() as stack:
        draft = stack.enter_context(staged(model)) if model else None
        yield report and replace(report, path=stack.enter_context(staged(report.path))), draft


def report_learning(report: Report, learned: Learned, progress: Progress) -> None:
    """Write the `report` on what was `learned`."""
    scene, model = learned.data.scene, learned.model
    overview = Overview.read(scene, progress.part(0, 0.4))
    sections = _on_learning(learned, progress.part(0.4, 1))
    sections.append(Section("The bags", images=[_bags_picture(overview, learned)]))
    headlines = {"positive bags": f"{len(learned.data.bags.positive):,}"} | _on_labels(learned)
    if accuracy := model.detector.fit.accuracy:
        headlines["accuracy on held-out bags"] = f"{accuracy.balanced:.0%}"
    title = "eMIL classifier" if model.is_classifier else "Target signature"
    _write(report, scene, title, headlines, sections, _facts(learned))


def report_finding(
    report: Report, learned: Learned, surface: ScoreMap, detections: Detections, progress: Progress
) -> None:
    """Write the `report` on what was `learned`, its map `surface`, and the `detections`."""
    scene, table = learned.data.scene, detections.table[: len(detections.outlines)]
    overview = Overview.read(scene, progress.part(0, 0.25))
    likely, ranks = (table["chance"] < LIKELY).to_numpy(), table["rank"][:TAGGED].astype(int)
    overlays = [
        Overlay(colour, detections.outlines[kind], ranks[kind[:TAGGED]].astype(str).tolist())
        for colour, kind in ((style.DOUBTFUL, ~likely), (style.DETECTION, likely))
    ]
    caption = "The scores. Detections that stand clear of the background are blue, the others grey."
    scores = Image(score_picture(surface, overlays, progress.part(0.25, 0.4)), caption)
    chips = overview.chips(surface, detections)
    sections = [Section("Map", images=[_bags_picture(overview, learned), scores])]
    if chips:
        sections.append(Section("Top detections", ["Each in colour and as scores."], chips=chips))
    sections.append(list_section(table, bool(scene.grid.crs and scene.grid.crs.is_geographic)))
    sections += _on_learning(learned, progress.part(0.6, 1))
    headlines = {
        "detections listed": f"{len(table):,}",
        "stand clear of the background": f"{likely.sum():,}",
        "of those are outside the bags": f"{(likely & (table['in_bag'] == 0)).sum():,}",
    }
    facts = _facts(learned) | {"Area mapped": f"{surface.hectares:,.4g} ha"}
    headlines |= _on_labels(learned)
    _write(report, scene, "Targets found", headlines, sections, facts)


def report_scoring(
    report: Report,
    scoring: Scoring,
    targets: DataFrame,
    shapes: GeoSeries,
    training: GeoSeries,
    surface: ScoreMap,
    progress: Progress,
) -> None:
    """Write the `report` on the `scoring` of the map `surface`.

    It lists the `targets`, and draws their `shapes` and the `training` areas.
    """
    found, missed = (
        shapes[targets["status"].to_numpy() == status] for status in ("found", "missed")
    )
    overlays = [
        Overlay(style.UNUSED, training.to_numpy()),
        Overlay(style.CONFIRMED, found.to_numpy()),
        Overlay(style.REJECTED, missed.to_numpy(), [str(name) for name in missed.index[:TAGGED]]),
    ]
    caption = "Found targets are green, missed ones red with their ids, and training areas grey."
    picture = Image(score_picture(surface, overlays, progress.part(0, 0.7)), caption)
    sections = [curve_section(scoring), Section("Map", images=[picture])]
    sections.append(targets_section(targets))
    headlines = {
        "NAUC": f"{scoring.nauc:.3f}",
        "pixel AUC": f"{scoring.auc:.4f}",
        "targets found": f"{len(found):,} of {len(scoring.peaks):,}",
        "false-alarm pixels allowed": f"{scoring.limit:,.0f}",
    }
    facts = raster_facts(surface.scene) | {
        "Truth": f"{count(len(targets), 'target')}, of which {len(scoring.peaks):,} are scored",
        "Background": f"{scoring.hectares:,.4g} ha",
    }
    _write(report, surface.scene, "Detection map score", headlines, sections, facts)


def _write(
    report: Report, scene: Scene, title: str, figures: Facts, sections: list[Section], facts: Facts
) -> None:
    check_cancelled()
    name = report.raster_name or Path(scene.cube.name.partition("?")[0]).name
    page, journal = Page(title, name, figures, sections, facts), current().journal or Journal()
    page = replace(page, journal=journal, command=report.command, caveats=report.caveats)
    page.write(Path(report.path))


def _on_learning(learned: Learned, progress: Progress) -> list[Section]:
    bags, model = learned.data.bags, learned.model
    scores = bag_scores(model.detector, bags, np.arange(len(bags.positive_pixels)))
    peaks = bags.positive_pixels[bags.stack.best_rows(scores)]
    sections = [spectrum_section(model, bags.negative, peaks)]
    progress.report(0.4)
    if learned.diagnosis:
        sections.append(diagnosis_section(learned.table, learned.diagnosis))
    progress.report(0.6)
    sections += comparison_sections(model)
    progress.report(0.8)
    return sections + convergence_sections(model, peaks)


def _on_labels(learned: Learned) -> Facts:
    if not learned.diagnosis or learned.diagnosis.luck is None:
        return {"the labels need two bags": "Unchecked"}
    if not learned.diagnosis.has_evidence:
        return {"of a common target in the bags": "No evidence"}
    flagged = is_flagged(learned.table).sum()
    return {"bags flagged": f"{flagged:,} of {len(learned.table):,}"}


def _bags_picture(overview: Overview, learned: Learned) -> Image:
    shapes = learned.data.placed.features.to_numpy()[learned.data.bags.features]
    names, colours = np.array(learned.table.index), bag_colours(learned.table)
    overlays = [
        Overlay(colour, shapes[colours == colour], tags)
        for colour, tags in (
            (style.NEGATIVE, []),
            (style.POSITIVE, []),
            (style.FLAGGED, [short_name(n) for n in names[colours == style.FLAGGED]]),
        )
    ]
    caption = (
        f"{overview.title} Positive bags are yellow, negative ones blue, and flagged ones red."
    )
    return Image(overview.picture(overlays), caption)


def _facts(learned: Learned) -> Facts:
    bags, model = learned.data.bags, learned.model
    method = f"eMIL, {model.options['kernel']}" if model.is_classifier else model.method
    background = "the rest of the scene" if bags.is_whole_scene else "the negative bags"
    return raster_facts(learned.data.scene) | {
        "Bands": f"{len(model.bands)} in use, of {model.bands.total}",
        "Positive bags": f"{len(bags.positive):,}, of {count(len(bags.positive_pixels), 'pixel')}",
        "Position error": describe_length(learned.data.placed.metres, learned.data.scene),
        "Negative bags": f"{len(bags.features) - len(bags.positive):,}",
        "Background": f"{count(len(bags.negative), 'pixel')} of {background}",
        "Method": f"{method}, with the seed {model.options['seed']}",
    }
