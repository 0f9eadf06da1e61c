"""The simulated mixtures of tables I-III in the eFUMI paper (Jiao and Zare, 2015)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...core.data.arrays import Floats, squared_lengths, unit_length
from ...core.data.bags import Bags
from ...core.data.options import EfumiOptions
from ..shared_data import shared_file

BAG_SIZE = 1000
TARGETS_IN_A_BAG = 250
POSITIVE_BAGS = 2
NEGATIVE_BAGS = 3


@dataclass(frozen=True)
class Simulation:
    """One simulated data set.

    If it has a `share`, no pixel is pure target, and that is the target's mean proportion.
    """

    name: str
    published_angle: float
    share: float | None = None
    decibels: float | None = None

    @property
    def published_options(self) -> EfumiOptions:
        beta = 45.0 if self.share else 20.0
        return EfumiOptions(
            endmembers=4,
            u=0.05,
            gamma=10.0,
            beta=beta,
            start="published",
            max_iterations=100,
            tolerance=0,
        )

    def draw(self, spectra: Floats, seed: int) -> Bags:
        """Mix the spectra into the paper's five bags. The first spectrum is the target."""
        rng = np.random.default_rng(seed)
        targets = [TARGETS_IN_A_BAG] * POSITIVE_BAGS + [0] * NEGATIVE_BAGS
        bags = [self._noisy(self._mix(len(spectra), n, rng) @ spectra, rng) for n in targets]
        return Bags.of(tuple(bags[:POSITIVE_BAGS]), np.concatenate(bags[POSITIVE_BAGS:]))

    def _mix(self, count: int, targets: int, rng: np.random.Generator) -> Floats:
        is_target = np.arange(BAG_SIZE) < targets
        others = rng.integers(np.where(is_target & (self.share is None), 0, 1), count)
        used = rng.random((BAG_SIZE, count - 1)).argsort(axis=1) < others[:, None]
        share = np.where(is_target, self.share or 1 / (others + 1), 0.0)
        each = np.where(is_target, (1 - share) / np.maximum(others, 1), 1.0)
        # Gamma variates over their sum are Dirichlet, and a shape of zero gives zero.
        weights = rng.gamma(np.column_stack([share, used * each[:, None]]))
        return weights / weights.sum(axis=1, keepdims=True)

    def _noisy(self, pixels: Floats, rng: np.random.Generator) -> Floats:
        if self.decibels is None:
            return pixels
        variance = squared_lengths(pixels) / pixels.shape[1] / 10 ** (self.decibels / 10)
        return pixels + np.sqrt(variance)[:, None] * rng.standard_normal(pixels.shape)


SIMULATIONS = (
    Simulation("random", 3.97e-5),
    Simulation("p = 0.3", 1.7e-3, share=0.3),
    Simulation("p = 0.5", 6.02e-4, share=0.5),
    Simulation("p = 0.7", 1.49e-4, share=0.7),
    Simulation("10 dB", 8.13e-2, decibels=10),
    Simulation("20 dB", 2.75e-2, decibels=20),
    Simulation("30 dB", 8.6e-3, decibels=30),
    Simulation("40 dB", 3.5e-3, decibels=40),
)


def rock_spectra() -> Floats:
    """The paper's four spectra from the ASTER library, with the target, red slate, first."""
    return np.loadtxt(shared_file("data/aster_rocks.csv"), delimiter=",", skiprows=1)[:, 1:].T


def published_angle(estimate: Floats, truth: Floats) -> float:
    """The spectral angle as the authors measure it, after rescaling the estimate to 0-1."""
    rescaled = (estimate - estimate.min()) / np.ptp(estimate)
    return float(2 * np.arcsin(np.linalg.norm(unit_length(rescaled) - unit_length(truth)) / 2))
