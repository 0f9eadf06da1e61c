"""The known places of targets, on the grid of a map that is to be judged by them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from geopandas import GeoDataFrame, GeoSeries
from rasterio.windows import Window

from ... import log
from ...data.arrays import Flags, Indices
from ...data.bags import NEGATIVE
from ...data.sources import Labels
from ...errors import BagsightError
from ..raster.regions import Region, overlaps
from ..raster.scene import Scene
from .classes import named, read_classes
from .geometry import describe_lengths, grow, warn_of_pixel_units
from .label_field import with_label_field
from .placing import locate, locate_some
from .position_errors import position_errors


@dataclass(frozen=True, eq=False)
class Truth:
    """Targets, training areas and any labelled background, as shapes on the grid.

    Args:
        names, classes: The names of the classes, and the number of each target's.
        drawn, grown: The targets, before and after their position errors are added.
        is_grown: Which of them have a position error.
        training, training_is_grown: The areas to leave out, and which have a position error.
        negative: The only ground that counts as background, if that is restricted.
        others: Targets of other classes, which count neither as found nor as false.
    """

    names: list[str]
    classes: Indices
    drawn: GeoSeries
    grown: GeoSeries
    is_grown: Flags
    training: GeoSeries
    training_is_grown: Flags
    negative: GeoSeries | None
    others: GeoSeries

    def of_class(self, number: int, others_are_false: bool) -> Truth:
        """Keep the targets of one class. The others become background, or else are left out."""
        own = self.classes == number
        negative = self.negative
        if others_are_false and negative is not None:
            negative = GeoSeries([*negative, *self.drawn[~own]])
        return replace(
            self,
            classes=self.classes[own],
            drawn=self.drawn[own],
            grown=self.grown[own],
            is_grown=self.is_grown[own],
            negative=negative,
            others=self.grown[:0] if others_are_false else self.grown[~own],
        )

    def background(self) -> Callable[[Window], Flags]:
        """Return a function that flags the pixels of a window where a detection would be false."""
        targets = Region([*self.grown, *self.others], bool(self.is_grown.any()))
        training = Region(self.training, self.training_is_grown)
        negative = None if self.negative is None else Region(self.negative)

        def covers(window: Window) -> Flags:
            flags = ~targets.covers(window) & ~training.covers(window)
            return flags & negative.covers(window) if negative else flags

        return covers


def place_truth(
    labels: Labels, training: Labels | None, scene: Scene, is_labelled: bool, map_has_classes: bool
) -> Truth:
    """Put the truth on a map's grid, and log how it is taken.

    Args:
        labels, training: The targets, and any areas that were learned from.
        is_labelled: Whether only the truth's negative features count as background.
        map_has_classes: Whether the map tells classes apart. Each is then background to the others.
    """
    labels = with_label_field(labels, "targets")
    classes = read_classes(labels)
    features = named(labels.features, labels.label_field)
    drawn, kept = locate_some(features, classes.numbers >= 0, scene, "Targets")
    metres = position_errors(labels, kept, of_points=0)[kept]
    if drawn.empty:
        raise BagsightError("The truth has no target with a geometry. Give points or polygons.")
    negative = None
    if is_labelled:
        layers = [features[classes.numbers == NEGATIVE], labels.negatives]
        negative = _place_negatives(layers, scene, map_has_classes and len(classes.names) > 1)
    warn_of_pixel_units(scene)
    if metres.any():
        reach = describe_lengths(metres, scene)
        log.assume(f"A pixel within {reach} of a target finds it, and is no false alarm.")
    else:
        log.assume("No position error is given, so only a target's own pixels can find it.")
    areas, areas_are_grown = _place_training(training, drawn, labels.position_error, scene)
    return Truth(
        names=[str(labels.positive_value)] if labels.positive_value else list(classes.names),
        classes=classes.numbers[kept],
        drawn=drawn,
        grown=grow(drawn, metres, scene),
        is_grown=metres > 0,
        training=areas,
        training_is_grown=areas_are_grown,
        negative=negative,
        others=drawn[:0],
    )


def _place_negatives(
    layers: list[GeoDataFrame | None], scene: Scene, may_be_empty: bool
) -> GeoSeries:
    parts = [locate(layer, scene, "Negatives") for layer in layers if layer is not None]
    negative = GeoSeries([shape for part in parts for shape in part])
    if negative.empty and not may_be_empty:
        raise BagsightError(
            "Only labelled background is to count, but no feature of the truth is negative. "
            "Give a label field, with 0 or 'background' for the places that hold no target."
        )
    log.assume("Only the truth's negative features count as background.")
    return negative


def _place_training(
    training: Labels | None, targets: GeoSeries, truth_error: float | None, scene: Scene
) -> tuple[GeoSeries, Flags]:
    """Return the training areas, grown by their errors, and flags on those that have one."""
    if training is None:
        log.assume("No training area is given, so any target learned from counts too.")
        return targets[:0], np.zeros(0, bool)
    every = np.full(len(training.features), True)
    areas, kept = locate_some(training.features, every, scene, "Training areas")
    metres = position_errors(training, kept)[kept]
    if training.position_error is None and not training.error_field:
        metres = np.maximum(metres, truth_error or 0)
    if metres.any():
        log.assume(f"The training areas grow by {describe_lengths(metres, scene)}.")
        areas = grow(areas, metres, scene)
    if not overlaps(targets, areas).any():
        log.warn("No target lies in a training area. If some should, raise the areas' error.")
    return areas, metres > 0
