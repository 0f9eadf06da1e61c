"""The sections of a report that go class by class."""

from collections.abc import Sequence

import numpy as np
from pandas import DataFrame

from ..data.accuracy import Confusion
from ..data.arrays import Floats
from ..data.sources import CLASS
from ..data.style import NO_CLASS, class_colours
from .page import INK, Image, Section, Table, area_text, finish, new_chart, number

NO_CLASS_COLOUR = "#ffffff"


def in_class_colours(values: Floats, names: Sequence[str]) -> Floats:
    """Turn an image of class numbers into RGBA."""
    from matplotlib.colors import to_rgba_array

    colours = to_rgba_array([NO_CLASS_COLOUR, *class_colours(names), "#00000000"])
    return colours[np.nan_to_num(values, nan=-1).astype(np.intp)]


def area_section(areas: DataFrame) -> Section:
    """Chart and list the areas, with their intervals if there was any truth."""
    names, has_truth = areas[CLASS].tolist(), "true_ha" in areas
    axes, places = new_chart("Hectares", "", 0.8 + 0.3 * len(names)), np.arange(len(names))
    colours = [*class_colours(names[:-1]), NO_CLASS_COLOUR]
    axes.barh(places, areas["hectares"], 0.7, color=colours, edgecolor=INK, linewidth=0.5)
    axes.set_yticks(places, [name[:40] for name in names], parse_math=False)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.grid(axis="y", visible=False)
    header, text = ["Class", "Value", "Mapped ha", "Share"], []
    rows = [
        [row[CLASS], str(row["value"]), area_text(row["hectares"]), f"{row['percent']:.1f}%"]
        for row in areas.to_dict("records")
    ]
    if has_truth:
        spans = np.abs(areas[["low_ha", "high_ha"]].to_numpy().T - areas["true_ha"].to_numpy())
        label = "estimated true area, with its 95% interval"
        axes.errorbar(areas["true_ha"], places, xerr=spans, fmt="o", color=INK, label=label)
        header += ["True ha", "95% interval", "User's accuracy", "Producer's accuracy"]
        for cells, row in zip(rows, areas.itertuples()):
            cells += [
                area_text(row.true_ha),
                f"{area_text(row.low_ha)} to {area_text(row.high_ha)}",
            ]
            cells += [number(row.users, ".0%"), number(row.producers, ".0%")]
        text.append(
            "The true areas correct the mapped ones for the errors that the truth shows, by the "
            "method of Olofsson et al. (2014). The user's accuracy is the share of a mapped class "
            "that is right. The producer's is the share of a true class that the map finds."
        )
    image = Image(finish(axes), "The mapped area of each class, in its colour on the map.")
    return Section("Areas", text, [image], table=Table(header, rows, range(1, len(header))))


def confusion_section(confusion: Confusion, names: Sequence[str]) -> Section:
    order, titles = np.roll(np.arange(len(names) + 1), -1), [*names, NO_CLASS]
    counts = confusion.counts[np.ix_(order, order)]
    rows = [[name, *(f"{n:,.0f}" for n in row)] for name, row in zip(titles, counts)]
    table = Table(["Mapped as", *titles], rows, range(1, len(titles) + 1))
    text = "A row holds the truth's pixels that the map gives one class, by what they truly are."
    return Section("Confusion matrix", [text], table=table)


def class_section(table: DataFrame, text: str) -> Section:
    """List a table that has a row for each class."""
    is_number = [kind.kind in "iuf" for kind in table.dtypes]
    rows = [
        [number(value, ".3f") if isinstance(value, float) else str(value) for value in row]
        for row in table.itertuples(index=False)
    ]
    header = [name.upper() if name.endswith("auc") else name.capitalize() for name in table]
    return Section("Classes", [text], table=Table(header, rows, np.flatnonzero(is_number).tolist()))
