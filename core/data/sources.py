"""A run's inputs as the user gives them, before anything is read."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from ..errors import BagsightError
from .options import check_range

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

# A layer of detections has this field, for the analyst's verdict on each.
REVIEW, CONFIRMED, REJECTED = "review", "confirmed", "rejected"
USUAL_GPS_ERROR = 5.0  # metres
MAX_BAGS = 200_000
Figures = str | os.PathLike[str] | float | Sequence[float] | np.ndarray


class _Unstated(float):
    """A default that can be told from the same number given on purpose."""


NO_ERROR_STATED = _Unstated(0)


def check_bag_count(count: int) -> None:
    if count > MAX_BAGS:
        raise BagsightError(
            f"A layer of labels has {count} features, and the limit is {MAX_BAGS}. Select some of "
            "them, or dissolve the negative ones into a few."
        )


@dataclass(frozen=True)
class RasterSource:
    """A name that GDAL can open, and what the user has set over the file's own metadata.

    `nodata` gives, by band number, closed ranges of further nodata values, after the file's gain
    and offset. In the bands `without_own_nodata`, the value that the file declares is data.
    `wavelengths` is a list of numbers or the name of a file, and `widths` a list or one number.
    """

    path: str
    crs: str | None = None
    nodata: Mapping[int, Sequence[tuple[float, float]]] = field(default_factory=dict)
    open_options: Mapping[str, str] = field(default_factory=dict)
    without_own_nodata: Collection[int] = ()
    wavelengths: Figures = ""
    widths: Figures = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "path", os.fspath(self.path))
        for name in ("wavelengths", "widths"):
            object.__setattr__(self, name, _as_text(getattr(self, name), name))

    @property
    def name(self) -> str:
        """What messages call the raster."""
        return self.path

    @classmethod
    def of(cls, raster: "RasterSource | str | os.PathLike[str]") -> "RasterSource":
        return raster if isinstance(raster, RasterSource) else cls(os.fspath(raster))


def _as_text(figures: Figures | None, what: str) -> str:
    if figures is None or isinstance(figures, (str, os.PathLike)):
        return os.fspath(figures or "")
    try:
        return ", ".join(map(repr, np.array(figures, float).ravel().tolist()))
    except (TypeError, ValueError) as error:
        raise BagsightError(f"The {what} must be numbers, or a text that lists them.") from error


@dataclass(frozen=True)
class SecondLayer:
    """The name of a feature in the layer of negatives, whose ids may repeat those of the first."""

    feature: object

    def __str__(self) -> str:
        return f"{self.feature} of the negative layer"


@dataclass(frozen=True)
class Reviewed:
    """The name of a feature in the layer of reviewed detections."""

    feature: object

    def __str__(self) -> str:
        return f"{self.feature} of the reviewed detections"


@dataclass(frozen=True, eq=False)
class Labels:
    """Rough labels. Messages name a feature by its index; no CRS means the raster's.

    A `position_error` of `None` is a usual GPS error if the features are points, and else 0.
    `reviewed` are an earlier run's detections.
    """

    features: "GeoDataFrame"
    label_field: str | None = None
    positive_value: str | float | None = None
    negatives: "GeoDataFrame | None" = None
    position_error: float | None = NO_ERROR_STATED
    reviewed: "GeoDataFrame | None" = None

    def __post_init__(self) -> None:
        if self.positive_value is not None:
            object.__setattr__(self, "positive_value", str(self.positive_value) or None)
        check_range("The position error", self.position_error, 0)
        for layer in (self.features, self.negatives, self.reviewed):
            check_bag_count(0 if layer is None else len(layer))

    @property
    def metres(self) -> float:
        """How far the positive features grow."""
        if self.position_error is not None:
            return float(self.position_error)
        are_points = self.features.geom_type.dropna().str.endswith("Point").all()
        return USUAL_GPS_ERROR if are_points else 0.0

    @property
    def record(self) -> dict[str, object]:
        """How the features were read, for the model file."""
        return {
            "label_field": self.label_field,
            "positive_value": self.positive_value,
            "position_error": self.metres,
        }
