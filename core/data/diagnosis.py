"""What holding bags out of the learning says of the labels."""

from dataclasses import dataclass

from .arrays import Flags, Floats

MAX_LUCK = 0.01


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """A value for each positive bag, then for each negative one; NaN if it was not held out.

    `chances` is how often a patch of background as large as the bag scores as high. A bag is
    `suspect` if its score belies its label. `luck` is the chance that bags placed at random would
    do as well as all the positive ones, or `None` if none was held out.
    """

    held_out: Floats
    chances: Floats
    suspect: Flags
    luck: float | None

    @property
    def has_evidence(self) -> bool:
        """Whether the positive bags show a common target."""
        return self.luck is not None and self.luck <= MAX_LUCK
