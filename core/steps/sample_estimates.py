"""From the answers of a sample to the true areas of the classes, or the count of the targets."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from pandas import DataFrame, Series

from .. import log
from ..data.accuracy import Confusion
from ..data.arrays import Floats
from ..data.sample import ANSWER, STRATUM, Ranks
from ..data.sources import CLASS
from ..data.style import NO_CLASS
from ..errors import BagsightError
from ..io.labels.answers import as_classes, as_counts, class_meant
from ..io.labels.geometry import warn_of_pixel_units
from ..io.labels.words import spelling
from ..io.raster.scene import Scene
from .checked_sample import REDRAW, each_once, is_drawn, read_points, require_same_map, weigh_gaps
from .class_areas import area_table, log_areas
from .sample_drawing import ClassMap

MOST_OFF_MAP = 0.5  # of a sample from another tool
STILL_COMMON = 0.03  # of the count, which the lowest stratum surely holds
ALL_PEAKS = "all peaks"
UNCOUNTED = (
    "A target that lies in no peak's cell is not counted, since the map does not show it. Nor is "
    "one on ground that was excluded when the sample was drawn."
)


@dataclass(frozen=True, eq=False)
class SampleEstimate:
    """What `estimate` returns. It shows itself in a notebook.

    Args:
        figures: The `count`, or the `accuracy` and any one class's `hectares`. Each has the ends of
            its 95% interval too, such as `count_low` and `count_high`.
        table: A row for each class, or for each stratum of peaks and last for them all.
        confusion: The answers, by stratum.
        chosen: The class whose hectares are among the figures, if any.
    """

    figures: dict[str, float]
    table: DataFrame
    confusion: Confusion
    chosen: str | None = None

    def _repr_html_(self) -> str:
        return str(self.table.round(3).to_html(index=False, border=0))


def estimate_areas(
    mapped: ClassMap, sample: DataFrame, answer_field: str | None, class_name: str | None
) -> SampleEstimate:
    """Estimate each class's area. The figures have the named class's, or else the only one's."""
    scene, census = mapped.scene, mapped.census
    points = read_points(sample, answer_field, scene, mapped.names)
    answered = _at_their_pixels(points, mapped)
    used = each_once(answered, as_classes(answered["word"], mapped.names))
    shown = used["mapped"].map(mapped.names)
    weigh_gaps(points, used, (used[ANSWER] != shown).to_numpy(), "that the map is right")

    strata = [mapped.names[value] for value in census.values]
    met = {*strata, *used[ANSWER]}
    if mapped.names.get(0) == NO_CLASS:  # Bagsight's own legend is short, and sets the colours
        met |= {*mapped.names.values()}
    every = dict.fromkeys([*mapped.names.values(), *sorted(met)])
    names = [name for name in every if name in met and name != NO_CLASS]
    numbers = {name: number for number, name in enumerate([NO_CLASS, *names])}
    counts = _tally(shown.map(numbers), used[ANSWER].map(numbers), (len(numbers),) * 2)
    hectares, pixels = (
        Series(sizes, strata).reindex([*numbers], fill_value=0).to_numpy(float)
        for sizes in (census.hectares, census.pixels)
    )
    units = pixels if is_drawn(points) else None
    confusion = Confusion(counts, counts.sum(axis=1), hectares, units=units)

    table = area_table(names, hectares, confusion)
    values = {name: value for value, name in mapped.names.items()}
    table["value"] = Series([values.get(name) for name in table[CLASS]], dtype=object)
    warn_of_pixel_units(scene)
    _warn_of_unknown(confusion, [*numbers])
    log_areas(table, confusion, is_whole=False)
    figures = _with_ends("accuracy", confusion.overall, *confusion.overall_interval)
    if chosen := _chosen_class(class_name, names, mapped):
        at = numbers[chosen]
        figures |= _with_ends("hectares", confusion.areas[at], *confusion.intervals[:, at])
    return SampleEstimate(figures, table, confusion, chosen)


def _at_their_pixels(points: DataFrame, mapped: ClassMap) -> DataFrame:
    """Return the answered points that lie on the map, where they were drawn."""
    scene, answered = mapped.scene, points[points["word"] != ""]
    if is_drawn(points):
        require_same_map(points, scene)
        sizes = points["mapped"].map(dict(zip(mapped.census.values, mapped.census.pixels)))
        if "pixels" in points and ((points["pixels"] - sizes).abs() > 0).any():
            raise BagsightError(
                f"The sample is not of the map '{scene.name}', whose classes have other numbers "
                f"of pixels than its field 'pixels' says. {REDRAW}"
            )
        is_lost, cause = answered["is_moved"], "were moved from where they were drawn"
    else:
        log.assume("The sample is from another tool, and is taken to be random within each class.")
        is_lost, cause = answered["mapped"].isna(), "do not lie on the map"
    if is_lost.mean() > MOST_OFF_MAP:
        raise BagsightError(
            f"Most of the answered points {cause}. Check the CRS of the sample, and that it is of "
            f"the map '{scene.name}'."
        )
    if is_lost.any():
        log.warn(f"Points that {cause} are left out: {log.list_some(answered.index[is_lost])}.")
    return answered[~is_lost]


def _chosen_class(wanted: str | None, names: list[str], mapped: ClassMap) -> str | None:
    if not wanted:
        own = [name for name in names if name in mapped.names.values()]
        return own[0] if len(own) == 1 else None
    word = spelling(wanted)
    name = class_meant(word, mapped.names) or word
    if name not in (NO_CLASS, *names):
        raise BagsightError(
            f"Neither the map nor the answers have a class '{wanted}'. Choose one of: "
            f"{log.list_some(names)}."
        )
    return name


def estimate_count(
    scene: Scene, classes: tuple[str, ...], sample: DataFrame, answer_field: str | None
) -> SampleEstimate:
    """Estimate how many targets lie in the cells of all the peaks that a sample stands for."""
    points = read_points(sample, answer_field, scene, {})
    if not (is_drawn(points) and {"score", STRATUM} <= {*points}):
        raise BagsightError(
            "The sample has lost some of its fields. A count needs 'point', 'stratum', 'score', "
            "'row' and 'column', as 'Draw a sample to check' wrote them."
        )
    require_same_map(points, scene)
    points["ranks"] = points[STRATUM].map(Ranks.parse)
    strata = _all_strata(points["ranks"])
    answered = points[points["word"] != ""]
    if answered.empty:
        raise BagsightError("None of the points that were drawn has an answer.")
    if answered["is_moved"].any():
        log.warn(
            "These points were moved, but each answer is taken to be about the point's own cell: "
            f"{log.list_some(answered.index[answered['is_moved']])}."
        )
    used = each_once(answered, as_counts(answered["word"], classes))
    weigh_gaps(points, used, (used[ANSWER] > 0).to_numpy(), "no or 0")

    shape = len(strata), max(used[ANSWER].max(), 1) + 1
    counts = _tally(used["ranks"].map(strata.index), used[ANSWER], shape)
    sizes = np.array([one.size for one in strata], float)
    parts = [_of_peaks(counts[[at]], sizes[[at]]) for at in range(len(strata))]
    confusion, names = _of_peaks(counts, sizes), [*map(str, strata)]
    table = DataFrame(map(_count_row, [*names, ALL_PEAKS], [*parts, confusion]))
    _warn_of_unknown(confusion, names)
    total = confusion.total
    log.info(f"About {total.expected:,.0f} targets, and truly {total.low:,} to {total.high:,}.")
    log.assume(UNCOUNTED)
    if len(parts) > 1 and parts[-1].total.low > max(STILL_COMMON * total.expected, 2):
        log.warn(
            f"Targets are still common among the lowest peaks that were sampled ({names[-1]}), so "
            "more probably lie beyond them. Take the count as a lower bound, or draw a sample "
            "with a greater DEPTH."
        )
    figures = _with_ends("count", round(total.expected), total.low, total.high)
    return SampleEstimate(figures, table, confusion)


def _all_strata(ranks: Series) -> list[Ranks]:
    """Return the points' strata in order, with one more for any range that has no point left."""
    if ranks.isna().any():
        raise BagsightError(
            f"The '{STRATUM}' of these points was changed: "
            f"{log.list_some(ranks.index[ranks.isna()])}. Put it back, or delete them."
        )
    found, strata, reached = sorted(set(ranks)), [], 0
    peaks = found[0].peaks
    for one in found:
        if one.peaks != peaks or not reached < one.first <= one.last <= peaks:
            raise BagsightError(
                f"The sample's strata do not fit together: {log.list_some(found)}. Give one "
                "sample as it was drawn, and not several that were merged."
            )
        strata += [Ranks(reached + 1, one.first - 1, peaks), one]
        reached = one.last
    return [one for one in (*strata, Ranks(reached + 1, peaks, peaks)) if one.size]


def _of_peaks(counts: Floats, sizes: Floats) -> Confusion:
    """A stratum with no answer adds nothing to the estimate, and all its peaks to the interval."""
    none = np.zeros(len(sizes), np.intp)
    return Confusion(counts, counts.sum(axis=1), sizes, units=sizes, mapped=none)


def _count_row(name: str, confusion: Confusion) -> dict[str, object]:
    total, held = confusion.total, np.arange(confusion.counts.shape[1])
    return {
        STRATUM: name,
        "peaks": int(confusion.hectares.sum()),
        "samples": int(confusion.samples.sum()),
        "found": int(confusion.counts.sum(axis=0) @ held),
        "count": total.expected,
        "low": total.low,
        "high": total.high,
    }


def _tally(strata: Series, answers: Series, shape: tuple[int, int]) -> Floats:
    counts = np.zeros(shape)
    np.add.at(counts, (strata.to_numpy(np.intp), answers.to_numpy(np.intp)), 1)
    return counts


def _warn_of_unknown(confusion: Confusion, strata: list[str]) -> None:
    if confusion.is_unknown.any():
        log.warn(
            "These strata have under two answers, so the intervals allow for anything there: "
            f"{log.list_some(np.array(strata)[confusion.is_unknown])}. Check more of their points."
        )


def _with_ends(name: str, figure: float, low: float, high: float) -> dict[str, float]:
    figures = {name: figure, f"{name}_low": low, f"{name}_high": high}
    return {key: np.asarray(value).item() for key, value in figures.items()}
