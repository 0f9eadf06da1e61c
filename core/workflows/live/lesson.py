"""What some marks teach, or a saved model does, made ready for one raster."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from ...data.arrays import Floats
from ...data.model import Model
from ...data.scorer import Scorer
from ...io.labels.placing import Placement
from ...io.maps.stream import Stream
from ...io.raster.scene import Scene
from ...solvers.cover.detector import Cover, number_scorer
from ...solvers.scoring import model_scorer, with_best
from ...steps.class_mapping import covers_of
from ...steps.expectations import Outlook
from .workspace import Workspace


@dataclass(frozen=True, eq=False)
class Lesson:
    """A model that is ready for a workspace's raster, and what to say of it.

    Args:
        model: What scores the pixels.
        scene, factor: The bands, units and light in which it takes them, and its units in the
            raster's. That scene is closed; `stream` opens it.
        pixels: A sample of that scene.
        placed: The raster's own labels on its grid, if it has any.
        precision: The type in which it is safe to score.
        floors, tops: For each class of targets, the score of typical ground and of a clear target.
        is_sketch: Whether a better lesson is to follow.
        stored: The model as its file has it, if it was not learned from this raster alone.
        doubtful: The marks whose pixels belie their labels, by their ids.
        advice: How the marks are doing, and what to do next.
        suits_other_job: Whether marks of targets look like land cover, or the other way round.
        outlook: How right a class map should be, if that is known.
    """

    model: Model
    scene: Scene
    pixels: Floats
    placed: Placement | None
    precision: type
    floors: Floats
    tops: Floats
    factor: float = 1.0
    is_sketch: bool = False
    stored: Model | None = None
    doubtful: tuple[object, ...] = ()
    advice: str = ""
    suits_other_job: bool = False
    outlook: Outlook | None = None

    @property
    def of_cover(self) -> bool:
        return isinstance(self.model.detector, Cover)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.model.fits)

    @property
    def scorer(self) -> Scorer:
        """Gives land cover its class's number and its certainty.

        It gives targets the best score of any class, and then that of each.
        """
        if self.of_cover:
            return number_scorer(covers_of(self.model), with_certainty=True)
        return model_scorer(self.model).then(with_best)

    @contextmanager
    def stream(self, workspace: Workspace, keeps: bool = True) -> Iterator[Stream]:
        """Open the raster as the model takes it. `keeps` is as in `Workspace.opened`."""
        with workspace.opened(keeps=keeps) as opened:
            yield Stream(replace(self.scene, cube=opened.cube), precision=self.precision)

    def scores(self, squares: Floats) -> Floats:
        """Return each class's score for the middle pixel of each of some squares of pixels."""
        scorer = model_scorer(self.model)
        features = scorer.features(squares.reshape(-1, squares.shape[-1]))
        return np.asarray(scorer.at_centres(features.reshape(*squares.shape[:3], -1)))
