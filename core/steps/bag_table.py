"""The table of diagnosed bags, which the user gets as OUTPUT_BAGS."""

from __future__ import annotations

import numpy as np
from pandas import DataFrame, Index, concat

from .. import log
from ..data.arrays import Floats
from ..data.bags import NONE, Bags, Diagnosis
from ..data.scorer import Scorer
from ..io.labels.placing import Placement
from ..transfer import Survey


def bag_table(survey: Survey, bags: Bags, diagnosis: Diagnosis, scorer: Scorer) -> DataFrame:
    """Return a row for each bag of one class. Rejected detections come last, undiagnosed."""
    if scorer.margin > bags.rim.margin:
        raise ValueError(
            f"The scorer looks {scorer.margin} pixels away. Give its Learner that margin."
        )
    rows = np.flatnonzero(bags.table["bag"] != NONE)
    owners, values = bags.table["bag"][rows], bags.scores(scorer, rows)
    order = np.lexsort((-values, owners))
    peaks = order[np.unique(owners[order], return_index=True)[1]]
    x, y = _centres(survey, bags.table[rows[peaks]])
    is_positive = np.arange(len(peaks)) < len(bags.positive)
    count = len(diagnosis.chances)
    faults = np.where(is_positive[:count], "looks empty", "holds target")
    flags = np.where(diagnosis.suspect, faults, "ok")
    diagnosed = {
        "held_out": diagnosis.held_out,
        "chance": diagnosis.chances,
        "peak_x": x[:count],
        "peak_y": y[:count],
        "flag": np.where(np.isnan(diagnosis.chances), np.array(None), flags),
    }
    best = values[peaks]
    if diagnosis.scores is not None:
        best[:count] = diagnosis.scores
    table = DataFrame({"role": np.where(is_positive, "positive", "negative"), "score": best})
    return table.join(DataFrame(diagnosed)).set_axis(_names(bags))


def _centres(survey: Survey, pixels: np.ndarray) -> Floats:
    """Return the x and the y, in the first raster's CRS, of some rows of a table of bags."""
    points, first = np.column_stack([pixels["column"], pixels["row"]]) + 0.5, survey.scenes[0].grid
    for number, scene in enumerate(survey.in_order(survey.scenes)):
        own = pixels["raster"] == number
        if scene.grid is not first:
            points[own] = scene.grid.onto(first, points[own])
    return first.to_map(points).T


def warn_of_suspects(bags: Bags, diagnosis: Diagnosis, placed: Placement) -> None:
    """Name the flagged bags, but for those of other classes that served as negatives.

    Without a common target, no bag is more to blame than another, so none is named.
    """
    if diagnosis.has_evidence:
        names, suspect = _names(bags)[: len(diagnosis.suspect)], diagnosis.suspect
        is_positive = np.arange(len(names)) < len(bags.positive)
        log.warn_features("Positive bags look empty", names[suspect & is_positive], log.doubt)
        is_negative = ~is_positive & ~names.isin([*placed.positive.index])
        log.warn_features(
            "Negative bags seem to hold the target", names[suspect & is_negative], log.doubt
        )


def _names(bags: Bags) -> Index:
    return Index(bags.names, dtype=object, tupleize_cols=False)


def joined_table(tables: list[DataFrame], bags: Bags) -> DataFrame:
    """Give each bag the row of its own class, or else of the class that scores it highest."""
    if len(tables) == 1:
        return tables[0]
    rows = concat(tables)
    rows = rows.iloc[np.lexsort((-rows["score"], rows["role"] != "positive"))]
    return rows[~rows.index.duplicated()].reindex(_names(bags))
