"""One material: every candidate names the target's pixels, and they vote by held-out merit."""

from dataclasses import dataclass, replace

import numpy as np

from ...data.arrays import Flags, Floats, in_steps
from ...data.blend import Candidate, Expert, Material, View
from ...progress import Progress
from ..diagnosis import Folds
from .candidates import EVERY_PIXEL, propose
from .judge import Judge, weigh
from .scoring import damp
from .signatures import average, memberships, purest
from .space import MAX_REFERENCE, Positives, Space, spread


@dataclass(frozen=True, eq=False)
class Ballot:
    """A candidate's `name` and `view`, its `chosen` pixels in each fold, and its `merits` there."""

    name: str
    view: int
    chosen: Flags
    merits: Floats


@dataclass(frozen=True, eq=False)
class Election:
    """The `ballots` cast in the `views` and their `spaces`, and the plain mean's `baseline`."""

    views: tuple[View, ...]
    spaces: list[Space]
    ballots: list[Ballot]
    baseline: Floats

    @classmethod
    def hold(cls, folds: Folds, views: tuple[View, ...], progress: Progress) -> "Election":
        """Have every candidate choose pixels in each of the `views`, and judge it on `folds`."""
        bags, positives = folds.bags, Positives.of(folds, views[0])
        samples = [bags.scene] if bags.is_whole_scene else [bags.scene, bags.negative]
        spaces, ballots, judges = [], [], []
        for position, step in enumerate(progress.split(len(views), start=0.05)):
            view = views[position]
            space = Space.of(positives, view, bags)
            judge = Judge(space, [_directions(view, s) for s in samples])
            for name, chosen in propose(space, step.part(0.05, 1)):
                title = f"{'shape' if view.unit_norm else 'spectrum'}, {name}"
                merits = judge.merits(chosen[:-1] @ space.pixels)
                ballots.append(Ballot(title, position, chosen, merits))
            spaces.append(space)
            judges.append(judge)
        baseline = judges[0].merits(positives.seen[:-1] @ spaces[0].whitened)
        return cls(views, spaces, ballots, baseline)

    def result(self) -> Material:
        """Return the material from all the bags, with the record of the vote."""
        weights = self._weights(np.array([ballot.merits for ballot in self.ballots]))
        candidates = (
            Candidate(ballot.name, _score(ballot.merits), float(weight))
            for ballot, weight in zip(self.ballots, weights, strict=True)
        )
        material = self._count(-1, weights)
        return replace(material, candidates=tuple(candidates), baseline=_score(self.baseline))

    def result_without(self, fold: int) -> Material:
        """Return the material as if the bags of a `fold` were neither learned from nor judged."""
        merits = np.array([ballot.merits for ballot in self.ballots])
        return self._count(fold, self._weights(np.delete(merits, fold, axis=2)))

    def _weights(self, merits: Floats) -> Floats:
        """If no candidate is borne out, trust the odd pixels: an average loses a small target."""
        return weigh(merits, np.array([EVERY_PIXEL not in one.name for one in self.ballots]))

    def _count(self, fold: int, weights: Floats) -> Material:
        """Make an expert in each view. It hears its own candidates most, and the others too."""
        chosen = np.array([ballot.chosen[fold] for ballot in self.ballots])
        homes = np.array([ballot.view for ballot in self.ballots])
        experts, pixels = [], self.spaces[0].positives.bags.rows
        shares = np.bincount(homes, weights)
        for position, (view, space) in enumerate(zip(self.views, self.spaces, strict=True)):
            say = weights * ((homes == position) + shares[position])
            members = memberships(space, (say + 1e-300) @ chosen)
            spectra = average(view.see(pixels), members * space.pull)
            experts.append(Expert(position, float(shares[position]), spectra))
            if position == shares.argmax():
                physical = average(pixels, purest(space, members))
        return Material(tuple(experts), physical)


def _directions(view: View, pixels: Floats) -> Floats:
    return damp(in_steps(view.whiten, spread(pixels, MAX_REFERENCE)))


def _score(merits: Floats) -> float | None:
    return float(np.exp(merits[0].mean())) if merits.size else None
