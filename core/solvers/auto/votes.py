"""What the weighted guesses say of the target: its spectrum, and whether it has a rival."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...data.arrays import Flags, Floats, unit_length
from .views import Examples

# Two whitened pixels are of one kind if their cosine is over ALIKE. A pixel is unlike a kind if it
# is under UNLIKE times as like it as that kind's own pixels are.
ALIKE, UNLIKE = 0.8, 0.5
PUREST_SHARE = 0.25  # of the target's pixels, whose mean is its spectrum
# A rival has this share of the votes, is in this share of the bags, and is in few others by chance.
RIVAL_VOTES, RIVAL_BAGS, RIVAL_CHANCE = 0.2, 0.9, 0.25


@dataclass(frozen=True, eq=False)
class Votes:
    """The share of all the guesses that went to each positive pixel."""

    examples: Examples
    shares: Floats

    @cached_property
    def _directions(self) -> Floats:
        return unit_length(self.examples.views["pixel"].positive)

    @cached_property
    def _is_main(self) -> Flags:
        """Which pixels are like the likeliest picks."""
        cosines = self._directions @ unit_length(self.shares**2 @ self._directions)
        return cosines >= UNLIKE * np.average(cosines, weights=self.shares**2)

    def spectrum(self) -> Floats:
        """Average the main kind's pixels that reach farthest, as the nearest to a pure one."""
        view, shares = self.examples.views["pixel"], self.shares * self._is_main
        order = np.argsort(-(view.positive @ ((shares * view.pull) @ view.positive)))
        totals = np.minimum(np.cumsum(shares[order]), PUREST_SHARE * shares.sum())
        return np.diff(totals, prepend=0) @ self.examples.pixels.rows[order] / totals[-1]

    def has_rival(self) -> bool:
        """Return whether the bags also share another rare thing, which many votes went to."""
        bags, others = self.examples.pixels, self.shares * ~self._is_main
        rival = self._directions[others.argmax()]
        is_alike = self._directions @ rival > ALIKE
        usual = unit_length(self.examples.views["pixel"].reference) @ rival > ALIKE
        return bool(
            len(bags) > 1
            and others @ is_alike >= RIVAL_VOTES
            and np.mean(bags.maxima(is_alike * 1.0)) >= RIVAL_BAGS
            and usual.mean() * np.median(self.examples.true_sizes) <= RIVAL_CHANCE
        )
