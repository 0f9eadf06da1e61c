"""What several reports say of the learning and of the detections."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from pandas import DataFrame

from .. import log
from ..data import style
from ..data.model import Model
from ..data.options import LIKELY
from ..data.sources import CLASS
from ..io.labels.geometry import describe_lengths, regrid
from ..io.maps.detections import Detections
from ..io.maps.score_map import M2_PER_HA, ScoreMap
from ..io.raster.scene import Scene
from ..progress import advance, steps
from ..solvers.learners import LEARNERS
from ..solvers.scoring import class_scorer
from ..steps.learning import Learning
from ..steps.training_set import TrainingSet
from ..transfer import names_of
from .classes import class_section
from .maps import Outlines
from .page import Image, Section, count
from .pictures import Overview, chips, raster_facts, score_picture
from .sections import (
    bag_colours,
    comparison_sections,
    convergence_sections,
    diagnosis_section,
    is_flagged,
    list_section,
    short_name,
    spectrum_section,
)

TAGGED = 30  # the most detections or targets that a picture names
Facts = dict[str, str]


def map_title(scenes: Sequence[Scene], at: int) -> str:
    return f"Map of {names_of(scenes)[at]}" if len(scenes) > 1 else "Map"


def read_overviews(scenes: Sequence[Scene]) -> list[Overview]:
    return [Overview.read(scene) for scene in steps(scenes)]


def detection_sections(
    overviews: Sequence[Overview],
    pictures: Sequence[Image],
    surfaces: Sequence[ScoreMap],
    detections: Detections,
) -> list[Section]:
    """Set each picture of the scene beside its map, and show and list the detections."""
    table, first = detections.listed, overviews[0].scene
    likely, images = (table["confidence"] >= LIKELY).to_numpy() | detections.is_cover, []
    caption = "The scores. Confirmed and likely detections are blue, the others grey."
    caption = "The scores, and their best patches." if detections.is_cover else caption
    ranks = table["rank"][:TAGGED].astype(int)
    for picture, surface in zip(steps(pictures), surfaces):
        outlines = regrid(detections.outlines, first, surface.scene)
        overlays = [
            Outlines(colour, outlines[kind], ranks[kind[:TAGGED]].astype(str).tolist())
            for colour, kind in ((style.DOUBTFUL, ~likely), (style.DETECTION, likely))
        ]
        images += [picture, Image(score_picture(surface, overlays), caption)]
    sections = [Section("Map", images=images)]
    if shown := chips(overviews, surfaces, detections):
        sections.append(Section("Top detections", ["Each in colour and as scores."], chips=shown))
    in_degrees = bool(first.grid.crs and first.grid.crs.is_geographic)
    return [*sections, list_section(detections, in_degrees)]


def list_headlines(detections: Detections) -> Facts:
    table, estimate = detections.listed, detections.estimate
    if detections.is_cover:
        area = table["area_m2"].sum() / M2_PER_HA
        return {"patches listed": f"{len(table):,}", "ha in those": log.figure(area)}
    headlines = {"detections listed": f"{len(table):,}"}
    if not detections.has_exemplars:
        return headlines
    targets = estimate.count
    headlines[f"new targets ({targets.low:,} to {targets.high:,})"] = f"{round(targets.expected):,}"
    if estimate.listed:
        headlines["expected precision"] = f"{estimate.precision:.0%}"
        headlines["expected recall"] = f"{estimate.recall:.0%}"
    return headlines


def with_counts(classes: DataFrame, detections: DataFrame) -> DataFrame:
    """Add to a table of classes how many detections each has."""
    for title, rows in (
        ("listed", detections),
        ("likely", detections[detections["confidence"] >= LIKELY]),
    ):
        classes[title] = rows[CLASS].value_counts().reindex(classes[CLASS], fill_value=0).to_numpy()
    return classes


def learning_sections(learned: Learning, listed: DataFrame | None = None) -> list[Section]:
    """Show what was learned. With the `listed` detections, count each class's too."""
    bags, model = learned.data.bags, learned.model
    scorer = class_scorer([model.detector], model.background, model.rejected)
    scores = bags.scores(scorer, np.arange(len(bags.positive_pixels)))
    peaks = bags.positive_pixels[bags.stack.best_rows(scores)][bags.positive_classes == 0]
    table, sections = learned.table, []
    if len(model.fits) > 1:
        sections.append(_classes_section(learned, listed))
        names = np.array([*model.fits], object)[bags.positive_classes]
        table = table.assign(**{CLASS: np.r_[names, [None] * (len(table) - len(names))]})
    if len(model.fits) == 1 or model.has_spectra:
        sections.append(spectrum_section(model, bags.negative, peaks))
    advance(0.4)
    if learned.diagnoses:
        best = max(learned.diagnoses, key=lambda one: one.has_evidence)
        sections.append(diagnosis_section(table, best))
    advance(0.6)
    if len(model.fits) == 1:
        sections += comparison_sections(model) + convergence_sections(model, peaks)
    return sections


def _classes_section(learned: Learning, listed: DataFrame | None) -> Section:
    verdicts = []
    for diagnosis in learned.diagnoses:
        if diagnosis.luck is None:
            verdicts.append("unchecked")
        else:
            verdicts.append("yes" if diagnosis.has_evidence else "no")
    counts = np.bincount(learned.data.bags.positive_classes)
    classes = DataFrame({CLASS: [*learned.model.fits], "bags": counts, "evidence": verdicts})
    text = "'Evidence' says whether a class's bags, held out, clearly share a target."
    return class_section(classes if listed is None else with_counts(classes, listed), text)


def label_headlines(learned: Learning) -> Facts:
    """Sum up the check of the labels."""
    diagnoses = learned.diagnoses
    if all(one.luck is None for one in diagnoses):
        return {"the labels need two bags": "Unchecked"}
    if not any(one.has_evidence for one in diagnoses):
        return {"of a common target in the bags": "No evidence"}
    flagged = is_flagged(learned.table).sum()
    return {"bags flagged": f"{flagged:,} of {len(learned.table):,}"}


def bags_picture(overview: Overview, learned: Learning) -> Image:
    shapes = learned.data.placed.features.to_numpy()[learned.data.bags.features]
    shapes = regrid(shapes, learned.data.scene, overview.scene)
    names, colours = np.array(learned.table.index), bag_colours(learned.table)
    overlays = [
        Outlines(colour, shapes[colours == colour], tags)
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


def learning_facts(model: Model, data: TrainingSet) -> Facts:
    """Say what a model was learned from."""
    bags, facts = data.bags, raster_facts(data.scene)
    if len(data.survey.scenes) > 1:
        facts["Further rasters"] = ", ".join(names_of(data.survey.scenes)[1:])
    if model.bands.date_starts:
        facts["Dates"] = f"{model.bands.date_count}, stacked"
    method = LEARNERS[model.method].title or model.method
    if "kernel" in model.options:
        method += f", {model.options['kernel']}"
    background = "the rest of the scene"
    if bags.is_labelled.any():
        background = "the negative bags, and the scene where it is unlike the target"
    return facts | {
        "Bands": f"{len(model.bands)} in use, of {model.bands.total}",
        "Positive bags": f"{len(bags.positive):,}, of {count(len(bags.positive_pixels), 'pixel')}",
        "Position error": describe_lengths(data.placed.metres, data.scene),
        "Negative bags": f"{len(bags.features) - len(bags.positive):,}",
        "Background": f"{count(len(bags.negative), 'pixel')} of {background}",
        "Method": f"{method}, with the seed {model.options['seed']}",
    }
