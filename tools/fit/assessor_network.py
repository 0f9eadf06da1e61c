"""Trains the assessor: its network on the candidates, and then its count on whole maps."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from pandas import DataFrame
from scipy.optimize import minimize
from scipy.special import expit, logit

from ...core.data.arrays import Flags, Floats, Indices
from ...core.data.options import LIKELY
from ...core.solvers.listing.assessor import FAINT, Assessor, map_figures, shift_by_verdicts
from ...core.solvers.listing.figures import figures_of
from .descent import Parts, descend, gradient, random_start, with_mean_of
from .list_records import RIGHT, UNSCORED, Record

NETWORKS, UNITS = 4, 24
STEPS, BATCH, RATE = 2500, 256, 0.012
DECAY, NOISE = 1e-4, 0.1  # on the weights, and on the figures in deviations
FAMILY_WEIGHTS = {
    "objects": 1.0,
    "resampled": 1.0,
    "subpixel": 0.7,
    "implants": 0.5,
    "painted": 1.0,
    "plain": 0.4,
}
# Half of the recorded maps of other scenes have no target. At this weight, they count for a third.
ELSEWHERE, ABSENT = ("other scene", "thinned"), 0.5
KEPT_RIGHT, KEPT_WRONG = 60, 40
OFFSET = -2.0  # about the log-odds of any candidate, from which the network starts
TARGETS_SHARE = 0.75  # of the true count, in a list's stakes; more makes long lists less sure
RIDGE = 1e-4  # on the weights for the count and the cut
# Many of these tasks are harder than real ones, of which 95% then lie between the two ends.
QUANTILES = 0.04, 0.5, 0.96
SOFTNESS = 0.2  # of the cut as it is fitted, in log-odds


@dataclass(frozen=True, eq=False)
class Digest:
    """A record with its figures, and the rows to learn from, each with how many it stands for."""

    record: Record
    figures: DataFrame
    rows: np.ndarray
    stands_for: Floats

    @classmethod
    def of(cls, record: Record) -> Digest:
        outcomes, ranks = record.outcomes, np.arange(len(record.outcomes))
        many = max(record.targets, 1)
        wrong = KEPT_WRONG * many**0.25 / (ranks + many)
        chances = np.minimum(np.where(outcomes == RIGHT, KEPT_RIGHT / many, wrong), 1)
        chances[record.search.is_known] = 1
        is_kept = np.random.default_rng(len(ranks)).random(len(ranks)) < chances
        rows = np.flatnonzero(is_kept & (outcomes != UNSCORED))
        return cls(record, figures_of(record.search), rows, 1 / chances[rows])

    @property
    def stakes(self) -> Floats:
        """What each row counts for. An entry matters less to the F1 of a longer list."""
        ranks = np.exp(self.figures["rank, by merit"].to_numpy()[self.rows])
        ranks *= self.record.search.stride
        return self.stands_for / (ranks + TARGETS_SHARE * self.record.targets + 5)

    @property
    def is_new(self) -> Flags:
        """Which candidates are scored, and lie outside the bags."""
        return (self.record.outcomes != UNSCORED) & ~self.record.search.is_known

    def assess(self, assessor: Assessor) -> tuple[Floats, Floats]:
        """Return the confidence in each new candidate, and the figures of the task."""
        one = assessor.assess(self.record.search, self.figures)
        shift = shift_by_verdicts([one.judged_odds], [one.is_confirmed])
        return expit(one.odds + shift)[self.is_new], one.task


def task_weights(digests: list[Digest]) -> Floats:
    """Give each family its weight, and within it let no scene with many tasks dominate."""
    counts = Counter((one.record.scene, one.record.family) for one in digests)
    families = np.array([one.record.family for one in digests])
    weights = np.array([counts[one.record.scene, one.record.family] ** -0.25 for one in digests])
    weights[[one.record.way in ELSEWHERE and not one.record.targets for one in digests]] *= ABSENT
    for family, weight in FAMILY_WEIGHTS.items():
        weights[families == family] *= weight / max(weights[families == family].sum(), 1e-9)
    return weights / weights.mean()


def train(digests: list[Digest]) -> Assessor:
    """Return an assessor that rates candidates, but cannot count yet."""
    figures = np.vstack([one.figures.to_numpy()[one.rows] for one in digests])
    is_right = np.concatenate([one.record.outcomes[one.rows] == RIGHT for one in digests])
    each = zip(digests, task_weights(digests))
    weights = np.concatenate([weight * one.stakes for one, weight in each])
    none = np.empty(0)
    spreads = figures.std(axis=0, dtype=float) + 1e-6
    centres = figures.mean(axis=0, dtype=float)
    empty = Assessor(centres, spreads, none, none, none, none, np.array(OFFSET), none, none)
    inputs = empty.standardised(figures).astype(np.float32)
    rngs = map(np.random.default_rng, range(NETWORKS))
    return with_mean_of(empty, [_one_network(inputs, is_right, weights, rng) for rng in rngs])


def _one_network(
    inputs: np.ndarray, is_right: Flags, weights: Floats, rng: np.random.Generator
) -> Parts:
    """A row's weight is shared between how often it is drawn and how much it then counts."""
    roots = np.sqrt(weights)
    totals, gains = np.cumsum(roots), roots * roots.sum() / weights.sum() / BATCH
    parts = random_start(inputs.shape[1], UNITS, rng)

    def slopes() -> Parts:
        batch = totals.searchsorted(rng.random(BATCH) * totals[-1])
        noisy = inputs[batch] + NOISE * rng.standard_normal((BATCH, inputs.shape[1]), np.float32)
        return gradient(
            parts, noisy, lambda odds: (expit(odds + OFFSET) - is_right[batch]) * gains[batch]
        )

    descend(parts, slopes, STEPS, RATE, DECAY)
    return parts


def with_count_and_cut(
    assessor: Assessor, digests: list[Digest], assessed: list[tuple[Floats, Floats]]
) -> Assessor:
    """Fit both to what networks that had not seen each scene made of its maps."""
    figures = np.array([map_figures(*one) for one in assessed])
    weights = task_weights(digests) / len(digests)
    targets = np.array([one.record.targets for one in digests])
    logs = np.log1p(targets / [one.record.search.stride for one in digests])
    counts = [_quantile_line(figures, logs, weights, one) for one in QUANTILES]

    odds, is_right, owners = [], [], []
    for number, (digest, (confidences, _)) in enumerate(zip(digests, assessed)):
        is_possible = confidences > FAINT / 2
        odds.append(logit(confidences[is_possible]))
        is_right.append(digest.record.outcomes[digest.is_new][is_possible] == RIGHT)
        owners.append(np.full(is_possible.sum(), number))
    entries = np.concatenate(odds), np.concatenate(is_right), np.concatenate(owners)
    return replace(assessor, counts=np.array(counts), cut=_cut(figures, targets, weights, *entries))


def _quantile_line(figures: Floats, truth: Floats, weights: Floats, quantile: float) -> Floats:
    """Quantile regression, with the corner of its loss slightly rounded."""

    def loss(line: Floats) -> tuple[Floats, Floats]:
        misses = truth - figures @ line
        each = quantile * misses + 0.02 * np.logaddexp(0, -misses / 0.02)
        slopes = (expit(-misses / 0.02) - quantile) * weights
        return weights @ each + RIDGE * line @ line, slopes @ figures + 2 * RIDGE * line

    return np.asarray(minimize(loss, np.zeros(figures.shape[1]), jac=True, method="BFGS").x)


def _cut(
    figures: Floats,
    targets: Floats,
    weights: Floats,
    odds: Floats,
    is_right: Flags,
    owners: Indices,
) -> Floats:
    """Maximise a smooth mean F1, in which an empty list is perfect if there is no target."""

    def loss(line: Floats) -> tuple[Floats, Floats]:
        cuts = figures @ line
        is_free = cuts < logit(LIKELY)
        listed = expit((odds - np.minimum(cuts, logit(LIKELY))[owners]) / SOFTNESS)
        right, length = (np.bincount(owners, one, len(cuts)) for one in (listed * is_right, listed))
        f1 = (2 * right + 0.3) / (targets + length + 0.3)
        gains = (2 * is_right - f1[owners]) * listed * (1 - listed) / SOFTNESS
        slopes = np.bincount(owners, gains, len(cuts)) / (targets + length + 0.3) * is_free
        return RIDGE * line @ line - weights @ f1, 2 * RIDGE * line + (weights * slopes) @ figures

    start = np.linalg.lstsq(figures, np.full(len(figures), -0.8), rcond=None)[0]
    return np.asarray(minimize(loss, start, jac=True, method="BFGS").x)
