"""The report of a class map: how right it is, the map, and the areas."""

from __future__ import annotations

from collections.abc import Sequence

from .. import log
from ..data import style
from ..data.model import Model
from ..io.labels.geometry import regrid
from ..io.raster.scene import Scene
from ..progress import step
from ..steps.class_mapping import ClassMaps
from ..steps.expectations import Outlook
from ..steps.training_set import TrainingSet
from ..transfer.dates import as_seen
from .classes import area_section, confusion_section
from .jobs import MAX_PICTURED, ReportDraft, write_report
from .maps import Outlines
from .page import NAME_LENGTH, Image, Section, Table, percent
from .parts import learning_facts, map_title, read_overviews
from .pictures import Overview, certainty_picture, class_picture, raster_facts
from .sections import spectrum_section

HELD_OUT = (
    "Each labelled field was classified by a model that had not seen it. That shows how much of "
    "each class should be found in fields with no label, if they are like the labelled ones."
)
UNCHECKED = (
    "The areas are as mapped, with the map's errors in them. To correct them and to get their "
    "intervals, use 'Draw a sample to check'."
)


def report_classes(
    report: ReportDraft,
    model: Model,
    scenes: Sequence[Scene],
    made: ClassMaps,
    data: TrainingSet | None,
) -> None:
    """Write the report of "Map classes", or with no training `data` of "Apply a class model"."""
    with step(0.5):
        overviews = read_overviews(scenes[:MAX_PICTURED])
    with step(0):
        sections = [
            Section(
                map_title(scenes, at),
                images=_pictures(scene, overview, at, made, data),
            )
            for at, (scene, overview) in enumerate(zip(scenes, overviews))
        ]
    sections.append(area_section(made.areas))
    headlines = {
        "classes": str(len(made.names)),
        "ha mapped": log.figure(made.areas["hectares"].sum()),
        "of that has no class": f"{made.areas['percent'].iloc[-1]:.1f}%",
    }
    answer = None
    if made.outlook:
        headlines["expected accuracy"] = percent(made.outlook.overall.accuracy)
        answer = made.outlook.answer, f"{made.outlook.meaning} {made.outlook.advice} {UNCHECKED}"
        sections.append(_outlook_section(made.outlook))
    if confusion := made.confusion:
        accuracy, (low, high) = f"{confusion.overall:.0%}", confusion.overall_interval
        headlines["overall accuracy"] = accuracy
        advice = made.outlook.advice if made.outlook else ""
        interval = f"95% interval {low:.0%} to {high:.0%}"
        answer = f"By the truth, {accuracy} of the map is right ({interval})", advice
        sections.append(confusion_section(confusion, made.names))
    facts = raster_facts(scenes[0]) | {"Model": f"learned on {model.bands}"}
    if data:
        sections.append(spectrum_section(model, data.bags.scene, data.bags.positive_pixels))
        facts = learning_facts(model, data)
    write_report(report, scenes[0], "Classes mapped", headlines, sections, facts, answer)


def _pictures(
    scene: Scene, overview: Overview, at: int, made: ClassMaps, data: TrainingSet | None
) -> list[Image]:
    """Show the raster at one position, with its last date if it has several, and its maps."""
    bags, caption, names = [], overview.title, made.names
    if data:
        shapes = regrid(data.placed.positive.to_numpy(), data.scene, scene)
        for k, colour in enumerate(style.class_colours(names)):
            bags.append(
                Outlines(colour, shapes[data.placed.classes == k], [names[k][:NAME_LENGTH]])
            )
        caption += " The bags have their classes' colours, and one of each is named."
    images = [Image(overview.picture(bags), caption)]
    if len(dates := [*scene.bands.by_date.values()]) > 1:
        last = Overview.read(as_seen(scene).select(dates[-1]))
        images.append(Image(last.picture(bags), last.title))
    caption = "The classes, in the colours of the chart below. White has no class."
    images.append(Image(class_picture(made.classes[at], names), caption))
    if made.certainties:
        caption = "How likely each pixel's class is to be right. Label next where it is dark."
        images.append(Image(certainty_picture(made.certainties[at]), caption))
    return images


def _outlook_section(outlook: Outlook) -> Section:
    rows = []
    for name, own in outlook.classes.items():
        low, high = own.interval
        rows.append([name, str(own.fields), percent(own.accuracy), f"{low:.0%} to {high:.0%}"])
    header = ["Class", "Fields labelled", "Expected accuracy", "95% interval"]
    table = Table(header, rows, (1, 2, 3), [name == outlook.neediest for name in outlook.classes])
    return Section("How right each class should be", [HELD_OUT, outlook.advice], table=table)
