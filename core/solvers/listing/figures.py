"""Figures on each candidate, from which the assessor tells how likely it is to be a target.

None has a unit or names a method, a sensor or a scene. The assessor is fitted on them in this
order, so any change to them needs `./dev fit assessor`.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from pandas import DataFrame
from scipy.spatial import cKDTree
from scipy.special import ndtr

from ...data.arrays import Flags, Floats, Indices
from ...data.exemplars import IN_A_BAG, IS_CONFIRMED, TRAITS, Exemplars
from .mixture import fit_mixture

Figures = dict[str, Any]  # each a number, or one for each row
COMPARED = TRAITS[: TRAITS.index("length") + 1]
MOST_HIGH = 600  # candidates above the bags' median; about as many targets as any fitted map has
LEAST_HEIGHT = 0.3  # in deviations of the ground
NEIGHBOURS, FAR_APART = 6, 6.0  # the other candidates that are looked at, and to how many radii


@dataclass(frozen=True, eq=False)
class Search:
    """What was found on one map for one class.

    Args:
        table: The candidates, as `Candidates` describes them.
        exemplars, radius: What is sought, and how large that is on this map, in pixels.
        deviation, pixels: The deviation of typical ground's heights, and the size of the map.
        is_here: Which of the exemplars lie on this very map.
        known: Each of those's row in the table, or -1 if it has none.
    """

    table: DataFrame
    exemplars: Exemplars
    radius: float
    deviation: float
    pixels: int
    is_here: Flags
    known: Indices

    @property
    def is_known(self) -> Flags:
        """Which candidates are the targets that were learned from."""
        return np.isin(np.arange(len(self.table)), self.known[self.exemplars.is_target])

    @property
    def high(self) -> int:
        """How many candidates are higher than a typical exemplar."""
        return int(np.sum(self.table["height"] > typical_height(self.exemplars, 0)))

    @property
    def stride(self) -> int:
        """Every so many candidates stand for the map, so that a vast one is judged as a part is."""
        return max(math.ceil(self.high / MOST_HIGH), 1)

    @property
    def is_judged(self) -> Flags:
        """Which exemplars are reviewed detections on this map."""
        return self.is_here & (self.exemplars.origins != IN_A_BAG)


def typical_height(exemplars: Exemplars, least: float) -> float:
    """Return the median height of the bags' targets."""
    return max(float(np.median(exemplars.traits[exemplars.is_target, 0])), least)


def figures_of(search: Search) -> DataFrame:
    """Return a row for each candidate, and then one for each exemplar as if it were a candidate.

    A target that was learned from scores higher than its like, so its held-out traits count.
    """
    exemplars, table = search.exemplars, search.table
    traits = np.vstack([table[[*TRAITS]].to_numpy(), exemplars.traits])
    is_used = (search.known >= 0) & exemplars.is_target
    traits[search.known[is_used]] = exemplars.traits[is_used]
    noise = max(search.deviation, 1e-3 * typical_height(exemplars, 1e-30))
    traits[:, 0] = np.maximum(traits[:, 0], LEAST_HEIGHT * noise)
    typical = typical_height(exemplars, LEAST_HEIGHT * noise)
    own = DataFrame(traits, columns=[*TRAITS])

    is_new = np.r_[~search.is_known & ~table["is_extra"], np.zeros(len(exemplars.traits), bool)]
    is_new &= np.arange(len(own)) % search.stride == 0
    is_bag = np.r_[np.zeros(len(table), bool), exemplars.is_target]
    heights = np.log(own["height"].to_numpy() / typical)
    looks = _looks(own, typical)
    likeness = _likeness(looks, looks[is_bag], looks[is_new | is_bag])
    merits = likeness / 2 + np.minimum(heights, 0.3)
    bag_share = np.median(exemplars.bag_pixels[exemplars.is_target]) / search.pixels
    bag_share *= search.stride
    mixture = fit_mixture(heights[is_new], heights[is_bag])
    figures = {
        **_against_bags(looks, looks[is_bag]),
        **_against_ground(own, typical, noise),
        **_in_its_patch(search),
        **_in_the_ranking("height", heights, is_new, is_bag, bag_share),
        **_in_the_ranking("merit", merits, is_new, is_bag, bag_share),
        "mixture's odds": mixture.odds_at(heights),
        "mixture's count": mixture.count,
        "mixture's doubt": mixture.count_deviation,
        "likeness": likeness - np.median(likeness[is_bag]),
        "bags' likeness": np.median(likeness[is_bag]),
        **_of_the_task(search, own[is_bag], typical, noise),
        "is known": np.r_[search.is_known, np.zeros(len(exemplars.traits))],
    }
    return DataFrame(figures, index=own.index).astype(np.float32)


def _looks(traits: DataFrame, typical: float) -> Floats:
    """Return the `COMPARED` traits on scales where a difference means as much at any level."""
    shares = traits[[*TRAITS[:7]]] / typical
    return np.column_stack(
        [
            np.log(np.maximum(shares[["height", "peak"]], 0) + 0.1),
            np.arcsinh(shares[["core", "near", "far"]] / 0.3),
            np.log(shares[["roughness", "grain"]] + 0.03),
            np.log(traits[["size", "width", "length"]]),
        ]
    )


def _likeness(looks: Floats, of_bags: Floats, of_scene: Floats) -> Floats:
    """Return how much nearer each lies to the bags' looks than to the usual candidate's, in logs.

    A few bags cannot show how their looks vary, so the scene's candidates lend some of theirs.
    """

    def distances(middle: Floats, covariance: Floats) -> Floats:
        root = np.linalg.cholesky(np.linalg.inv(covariance + 0.01 * np.eye(len(middle))))
        return np.log(0.5 + np.mean(((looks - middle) @ root) ** 2, axis=1))

    usual, middle = np.cov(of_scene.T, ddof=0), np.median(of_bags, axis=0)
    own = (of_bags - middle).T @ (of_bags - middle) / len(of_bags)
    return distances(of_scene.mean(axis=0), usual) - distances(middle, 0.5 * own + 0.3 * usual)


def _against_bags(looks: Floats, of_bags: Floats) -> Figures:
    """Compare each look with the bags', as it is and in deviations of theirs."""
    middle, count = np.median(of_bags, axis=0), len(of_bags)
    gaps, misses = looks - middle, np.abs(of_bags - middle)
    squares = np.sum(np.minimum(misses, 3 * np.median(misses, axis=0) + 0.02) ** 2, axis=0)
    loose = np.sqrt((squares + 2 * 0.3**2) / (count + 1))
    tight = np.sqrt(squares / (count - 1) + 0.05**2 / count) if count > 1 else loose
    figures: Figures = {}
    for k, name in enumerate(COMPARED):
        figures[name] = gaps[:, k]
        if name in ("height", "peak"):
            figures[f"{name} in deviations"] = np.arcsinh(gaps[:, k] / tight[k])
            figures[f"deviation of the bags' {name}"] = np.log(tight[k])
        elif name in ("near", "far", "roughness", "size"):
            figures[f"oddness of {name}"] = np.minimum(np.abs(gaps[:, k]) / loose[k], 5)
    rough = COMPARED.index("roughness")
    return figures | {
        "excess of roughness": np.maximum(looks[:, rough] - of_bags[:, rough].max(), 0),
        "loose distance": np.log(np.mean((gaps / loose) ** 2, axis=1) + 0.2),
        "tight distance": np.log(np.mean(gaps**2 / (tight**2 + 0.06**2), axis=1) + 0.3),
    }


def _against_ground(traits: DataFrame, typical: float, noise: float) -> Figures:
    height = traits["height"]
    return {
        "over the noise": np.log(height / noise),
        "over the roughness": np.log(height / (traits["roughness"] + 0.02 * typical)),
        "near share": np.clip(traits["near"] / height, -1, 1.5),
        "far share": np.clip(traits["far"] / height, -1, 1.5),
        "rival": np.log(traits["rival"] + 0.05),
        "saddle": traits["saddle"],
    }


def _in_its_patch(search: Search) -> Figures:
    """Say whether each may be only a part of something. An exemplar is taken to stand alone."""
    table, count = search.table, len(search.exemplars.traits)
    heights = np.maximum(table["height"].to_numpy(), 1e-30)
    summits = table.groupby("patch")["height"].transform("size").to_numpy()
    room = table["patch_pixels"].to_numpy() / summits / (np.pi * search.radius**2 + 2)

    places = table[["row", "column"]].to_numpy(float)
    usual = np.flatnonzero(~table["is_extra"])
    gaps, nearest = cKDTree(places[usual]).query(places, NEIGHBOURS + 1)
    others = np.append(usual, len(table))[nearest]
    gaps = np.minimum(gaps / max(search.radius, 1), FAR_APART)
    nearness = np.where(others == np.arange(len(table))[:, None], 0, 1 - gaps / FAR_APART)
    is_known = np.append(search.is_known, False)[others]
    is_higher = others < np.arange(len(table))[:, None]
    is_peer = np.append(heights, 0)[others] > 0.7 * heights[:, None]
    own = {
        "is main": (table["is_main"], 1),
        "is core": (table["is_core"], 0),
        "beside a known one": (np.max(is_known * nearness, axis=1), 0),
        "summits": (np.log(summits), 0),
        "room": (np.log(room), 0),
        "chance": (table["chance"], table["chance"][search.is_known].sum() / count),
        "gap to a higher one": (np.log(np.where(is_higher, gaps, FAR_APART).min(axis=1)), 1.5),
        "peers": (np.sum(is_peer * nearness, axis=1), 0),
    }
    return {name: np.r_[values, np.full(count, alone)] for name, (values, alone) in own.items()}


def _in_the_ranking(
    name: str, values: Floats, is_new: Flags, is_bag: Flags, bag_share: float
) -> Figures:
    """Say where each stands among the new candidates and the bags, by a value that is a log."""
    ascending, of_bags = np.sort(values[is_new]), values[is_bag]
    middle = float(np.median(of_bags))

    def above(levels: Floats | float) -> np.ndarray:
        return np.log(len(ascending) - ascending.searchsorted(levels) + 0.5)

    ranks = above(values)
    figures = {
        "rank": ranks,
        "rank to the bags'": ranks - above(middle),
        "crowd just below": above(values - 0.2) - ranks,
        "crowd well below": above(values - 0.5) - ranks,
        "crowd above": above(values + 0.2) - ranks,
        "bags beaten": ndtr((values[:, None] - of_bags) / 0.15).mean(axis=1),
        "lead over the lowest bag": values - of_bags.min(),
        "bags' rank": above(middle),
        "crowd just below the bags": above(middle - 0.35) - above(middle),
        "crowd well below the bags": above(middle - 0.7) - above(middle - 0.35),
        "crowd above the bags": above(middle + 0.35) - above(middle),
        "bags' luck": np.mean(above(of_bags)) + np.log(bag_share),
    }
    return {f"{title}, by {name}": value for title, value in figures.items()}


def _of_the_task(search: Search, of_bags: DataFrame, typical: float, noise: float) -> Figures:
    exemplars = search.exemplars
    fitted = max(np.median(exemplars.fitted[exemplars.is_target]), LEAST_HEIGHT * noise)
    return {
        "few bags": 1 / len(of_bags),
        "spread of the bags": np.log(of_bags["height"]).std(ddof=0),
        "bags over the noise": np.log(typical / noise),
        "bags over the roughness": np.log(
            typical / (of_bags["roughness"].median() + 0.02 * typical)
        ),
        "bags' far share": np.clip(of_bags["far"].median() / typical, -1, 1.5),
        "bags' saddle": of_bags["saddle"].mean(),
        "kept when held out": np.log(typical / fitted),
        "radius": np.log(min(search.radius, 12)),
        "enclosed": exemplars.enclosed,
        "is bounded": exemplars.is_bounded,
        "is held out": exemplars.is_held_out,
        "is home": search.is_here.any(),
        "confirmed": np.mean(exemplars.origins[exemplars.is_target] == IS_CONFIRMED),
    }
