"""How the results of jobs show themselves in a notebook."""

from __future__ import annotations

from pandas import DataFrame

from ..data.model import Model

SHOWN = 10  # detections
FORM = {"float_format": "{:.7g}".format, "na_rep": "", "max_rows": 2 * SHOWN, "border": 0}


def found_html(model: Model, detections: DataFrame, bags: DataFrame | None) -> str:
    parts = [model._repr_html_()]
    if bags is not None:
        parts += ["<p><b>The bags</b></p>", bags.round(3).to_html(**FORM)]
    top = DataFrame(detections.drop(columns="geometry")).head(SHOWN).dropna(axis=1, how="all")
    top = top.round({"score": 3, "chance": 3, "confidence": 3})
    parts.append(f"<p><b>The top of the list</b>, of {len(detections):,} detections</p>")
    return "".join(parts) + top.to_html(index=False, **FORM)


def areas_html(model: Model, areas: DataFrame) -> str:
    table = areas.round(3).to_html(index=False, border=0)
    return f"{model._repr_html_()}<p><b>The areas</b></p>{table}"
