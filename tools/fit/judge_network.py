"""Trains the judge's network, by gradient descent on a smooth stand-in for the blend's NAUC."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from ...core.data.arrays import Floats
from ...core.solvers.auto.judge import Judge
from .descent import Parts, descend, gradient, random_start, with_mean_of
from .judge_records import Record

NETWORKS, UNITS = 4, 16
STEPS, BATCH, RATE = 400, 32, 0.01
DECAY, NOISE = 0.01, 0.3  # on the weights, and on a task's figures in deviations
SOFTNESS = 0.25  # of a comparison of two scores, in deviations of the background
BLEND_SHARE, ALONE_SHARE = 10.0, 1.0  # of the loss: the blend's NAUC, and its members' own
FAMILY_WEIGHTS = {"areas": 1.0, "objects": 1.0, "subpixel": 0.5, "implants": 1.0}
KEPT_TARGETS, KEPT_BACKGROUND = 48, 400


@dataclass(frozen=True, eq=False)
class Digest:
    """A record cut down to its targets' best pixels and its hardest background.

    `stands_for` is the share of the false-alarm limit that each of the latter uses up, and `alone`
    is each candidate's own NAUC.
    """

    record: Record
    targets: np.ndarray
    background: np.ndarray
    stands_for: np.ndarray
    alone: Floats

    @classmethod
    def of(cls, record: Record) -> "Digest":
        rng, alone = np.random.default_rng(0), record.nauc(np.eye(len(record.evidence)))
        background, targets = (
            one.astype(np.float32) for one in (record.background, record.targets)
        )
        good = np.argsort(-alone)[:30]
        if record.family == "areas":
            peaks = rng.permutation(targets.shape[1])
            chances: np.ndarray = 0.5 + 4 * np.maximum(background[good].mean(axis=0), 0) ** 2
        else:
            parts = np.split(targets[good].mean(axis=0), record.starts[1:])
            peaks = record.starts + np.array([part.argmax() for part in parts])
            chances = np.clip(background[good].max(axis=0), 0, 1.5) ** 6 + 0.01
            chances += np.clip(background.max(axis=0), 0, 2) ** 4 / 30
        for _ in range(2):
            chances = np.minimum(chances / chances.sum() * KEPT_BACKGROUND, 1)
        kept = rng.random(len(chances)) < chances
        stands_for = (1 / (chances[kept] * record.limit * len(chances))).astype(np.float32)
        return cls(record, targets[:, peaks[:KEPT_TARGETS]], background[:, kept], stands_for, alone)

    def gradient(self, weights: Floats) -> Floats:
        """Return the loss's gradient. A target under f limits of background costs f/(1+f)."""
        targets, background = weights @ self.targets, weights @ self.background
        shares = self.stands_for / self.stands_for.sum()
        deviation = np.sqrt(shares @ background**2) + 1e-3
        leads = (background - targets[:, None]) / (SOFTNESS * deviation)
        outscores = expit(leads)
        slopes = outscores * (1 - outscores) * self.stands_for
        slopes /= len(targets) * (1 + outscores @ self.stands_for)[:, None] ** 2
        direct = self.background @ slopes.sum(axis=0) - self.targets @ slopes.sum(axis=1)
        by_deviation = (
            (slopes * leads).sum() * (self.background @ (shares * background)) / deviation
        )
        blend = (direct / SOFTNESS - by_deviation) / deviation
        return BLEND_SHARE * blend - ALONE_SHARE * self.alone


def train(digests: list[Digest]) -> Judge:
    """Return a judge that rates candidates, but has no confidence yet."""
    evidence: np.ndarray = np.array([one.record.evidence for one in digests], np.float32)
    none = np.empty(0)
    centres, spreads = (
        evidence.mean(axis=(0, 1), dtype=float),
        evidence.std(axis=(0, 1), dtype=float),
    )
    judge = Judge(centres, spreads + 1e-6, none, none, none, none, none, none)
    figures = judge.standardised(evidence).astype(np.float32)
    each = [_one_network(figures, digests, np.random.default_rng(seed)) for seed in range(NETWORKS)]
    return with_mean_of(judge, each)


def _chances(digests: list[Digest]) -> Floats:
    """Give each family its weight, and within it let no scene with many tasks dominate."""
    counts = Counter((one.record.scene, one.record.family) for one in digests)
    families = np.array([one.record.family for one in digests])
    chances = np.array([counts[one.record.scene, one.record.family] ** -0.5 for one in digests])
    for family, weight in FAMILY_WEIGHTS.items():
        chances[families == family] *= weight / max(chances[families == family].sum(), 1e-9)
    return chances / chances.sum()


def _one_network(figures: np.ndarray, digests: list[Digest], rng: np.random.Generator) -> Parts:
    size, chances = figures.shape[-1], _chances(digests)
    parts = random_start(size, UNITS, rng)

    def slopes() -> Parts:
        batch = rng.choice(len(digests), BATCH, p=chances)
        noise = NOISE * rng.standard_normal((BATCH, 1, size), np.float32)

        def by_rating(ratings: np.ndarray) -> np.ndarray:
            weights = softmax(ratings.reshape(BATCH, -1), axis=1)
            losses = np.array([digests[k].gradient(w) for k, w in zip(batch, weights)])
            leads = losses - (weights * losses).sum(axis=1, keepdims=True)
            return (weights * leads / BATCH).ravel()

        return gradient(parts, (figures[batch] + noise).reshape(-1, size), by_rating)

    descend(parts, slopes, STEPS, RATE, DECAY)
    return parts
