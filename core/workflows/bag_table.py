"""The diagnosis of the labels, as a table of the features and as warnings."""

import numpy as np
from pandas import DataFrame, Index, concat

from ..data.arrays import Floats, Scorer
from ..data.bags import PlacedBags
from ..data.diagnosis import Diagnosis
from ..io.listing import warn_features
from ..io.placement import pixel_centres
from ..io.scene import Scene
from ..progress import Progress
from ..solvers.diagnosis import score_all


def bag_table(
    bags: PlacedBags,
    diagnosis: Diagnosis,
    score: Scorer,
    scene: Scene,
    progress: Progress,
    scores: Floats | None = None,
) -> DataFrame:
    """Return a row for each feature that gave pixels. By default its score is its best pixel's."""
    count, labelled = len(bags.positive), bags.is_labelled
    pixels = np.concatenate([bags.positive_pixels, bags.negative[labelled]])
    places = np.concatenate([bags.positive_places, bags.negative_places[labelled]])
    owners = np.concatenate([bags.positive_owners, count + bags.negative_owners[labelled]])
    values = score_all(score, pixels, progress)
    order = np.lexsort((-values, owners))
    present, firsts = np.unique(owners[order], return_index=True)
    peaks = order[firsts]
    x, y = pixel_centres(places[peaks], scene)
    is_positive, chances = present < count, diagnosis.chances[present]
    flags = np.where(
        diagnosis.suspect[present], np.where(is_positive, "looks empty", "holds target"), "ok"
    )
    columns = {
        "role": np.where(is_positive, "positive", "negative"),
        "score": values[peaks] if scores is None else scores[present],
        "held_out": diagnosis.held_out[present],
        "chance": chances,
        "peak_x": x,
        "peak_y": y,
        "flag": np.where(np.isnan(chances), np.array(None), flags),
    }
    table = DataFrame(columns, index=_names(bags)[present])
    if not bags.rejected:
        return table
    best = [score_all(score, some, progress.part(1, 1)).max() for some in bags.rejected.values()]
    names = Index(bags.rejected, dtype=object, tupleize_cols=False)
    return concat([table, DataFrame({"role": "negative", "score": best}, index=names)])


def warn_of_suspects(bags: PlacedBags, diagnosis: Diagnosis, progress: Progress) -> None:
    """Name the flagged bags. Without a common target, no bag is more to blame than another."""
    if diagnosis.has_evidence:
        names, suspect = _names(bags), diagnosis.suspect
        is_positive = np.arange(len(names)) < len(bags.positive)
        warn_features(progress, "Positive bags look empty", names[suspect & is_positive])
        warn_features(
            progress, "Negative bags seem to hold the target", names[suspect & ~is_positive]
        )


def _names(bags: PlacedBags) -> Index:
    return Index([*bags.positive_names, *bags.negative_names], dtype=object, tupleize_cols=False)
