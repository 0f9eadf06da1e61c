"""A run's inputs as the user gives them, before anything is read."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Union

import numpy as np

from ..credentials import without_secrets
from ..errors import BagsightError
from .options import check_range

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

# A layer of detections has this field, for the analyst's verdict on each.
REVIEW, CONFIRMED, REJECTED = "review", "confirmed", "rejected"
CLASS = "class"  # the field of a detection's class
BACKGROUND = "background"  # the class whose features are only ever negative
UNKNOWN = "unknown"  # the material of a detection that no spectrum of a library fits
MAX_CLASSES = 100
USUAL_GPS_ERROR = 5.0  # metres
MAX_BAGS = 200_000
_NAME = re.compile(r"(?i)(\w+_)?name|title|(target|site|plot|sample)s?_?id|plot|quadrat")
Figures = Union[str, os.PathLike[str], float, Sequence[float], np.ndarray]


def check_bag_count(count: int) -> None:
    """Refuse a layer of labels that has too many features."""
    if count > MAX_BAGS:
        raise BagsightError(
            f"A layer of labels has {count} features, and the limit is {MAX_BAGS}. Select some of "
            "them, or dissolve the negative ones into a few."
        )


@dataclass(frozen=True)
class RasterSource:
    """A raster to open, and what to use in place of the file's own metadata.

    Args:
        path: A file's path, or any other name that GDAL can open.
        crs: The coordinate reference system, as WKT or as text such as `EPSG:32616`.
        nodata: Further nodata values, as closed ranges by band number: `{1: [(low, high)]}`. They
            are compared with the values after the file's gain and offset.
        open_options: GDAL's open options, by name.
        without_own_nodata: The numbers of the bands in which the file's own nodata value is data.
        wavelengths: The centre of each band, in nm or µm. Give a sequence of numbers, a text that
            lists them, the path of a file that holds them, or one number for a single band.
        widths: Each band's full width at half maximum, in the same forms, or one number for all.
        masks_clouds: Whether what a sensor's product flags as cloud is nodata.
    """

    path: str
    crs: str | None = None
    nodata: Mapping[int, Sequence[tuple[float, float]]] = field(default_factory=dict)
    open_options: Mapping[str, str] = field(default_factory=dict)
    without_own_nodata: Collection[int] = ()
    wavelengths: Figures = ""
    widths: Figures = ""
    masks_clouds: bool = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "path", os.fspath(self.path))
        for name in ("wavelengths", "widths"):
            object.__setattr__(self, name, _as_text(getattr(self, name), name))

    def __repr__(self) -> str:
        values = vars(self) | {"path": without_secrets(self.path)}
        own = ", ".join(f"{name}={value!r}" for name, value in values.items())
        return without_secrets(f"RasterSource({own})")

    @property
    def name(self) -> str:
        """What messages call the raster."""
        return self.path

    @classmethod
    def of(cls, raster: RasterSource | str | os.PathLike[str]) -> RasterSource:
        """Return the source of a raster that is given as a path, or as a source already."""
        return raster if isinstance(raster, RasterSource) else cls(os.fspath(raster))


def _as_text(figures: Figures | None, what: str) -> str:
    if figures is None or isinstance(figures, (str, os.PathLike)):
        return os.fspath(figures or "")
    try:
        return ", ".join(map(repr, np.array(figures, float).ravel().tolist()))
    except (TypeError, ValueError) as error:
        raise BagsightError(f"The {what} must be numbers, or a text that lists them.") from error


def name_field(fields: Iterable[object]) -> str | None:
    """Return the field of a layer that holds its features' names, if any does."""
    found = [one for one in fields if isinstance(one, str) and _NAME.fullmatch(one)]
    return min(found, key=len, default=None)


@dataclass(frozen=True)
class NamedFeature:
    """A feature that messages call by its name, as well as by its id."""

    feature: object
    name: str

    def __str__(self) -> str:
        return f"'{self.name}' ({self.feature})"


@dataclass(frozen=True)
class SecondLayer:
    """A feature of the layer of negatives, whose ids may repeat those of the first layer."""

    feature: object

    def __str__(self) -> str:
        return f"{self.feature} of the negative layer"


@dataclass(frozen=True)
class ReviewedFeature:
    """A feature of the layer of reviewed detections."""

    feature: object

    def __str__(self) -> str:
        return f"{self.feature} of the reviewed detections"


@dataclass(frozen=True, eq=False)
class Labels:
    """Rough labels: a positive feature holds some target somewhere, and a negative one none.

    The layers may be in any CRS, and none means the raster's. Messages name a feature by its index,
    and by its value in any column such as `name`.

    Args:
        features: Polygons, lines or points, each of which becomes a bag of pixels.
        label_field: The column that says which are positive, by values such as 1 and 0 or yes and
            no, or that names their classes. By default it is a column that plainly does so, such
            as `label` or `class`. If there is none, every feature is positive.
        positive_value: For a column of classes, the only one to learn. The others are then
            negative. Without it, all are learned but `background`.
        negatives: A second layer, all of whose features are negative.
        position_error: How far a positive feature may lie from its target, in metres; it is grown
            by so much. By default a point has 5 m, a usual GPS error, and other shapes have none.
            The truth of `score_map` has none by default.
        reviewed: An earlier run's detections, with `confirmed` or `rejected` in the column
            `review`.
        error_field: The column with each feature's own position error, in metres. Where it is
            empty, `position_error` applies.
        all_positive: Whether every feature is the target, whatever its columns say.
    """

    features: GeoDataFrame
    label_field: str | None = None
    positive_value: str | float | None = None
    negatives: GeoDataFrame | None = None
    position_error: float | None = None
    reviewed: GeoDataFrame | None = None
    error_field: str | None = None
    all_positive: bool = False

    def __post_init__(self) -> None:
        if self.positive_value is not None:
            object.__setattr__(self, "positive_value", str(self.positive_value) or None)
        if isinstance(self.position_error, str):
            raise BagsightError(
                f"The position error is the text '{self.position_error}'. Give a number, or name "
                "a column as error_field."
            )
        if self.all_positive and (self.label_field or self.positive_value):
            raise BagsightError("With ALL_POSITIVE set, give no label field or positive value.")
        check_range("The position error", self.position_error, 0)
        for layer in (self.features, self.negatives, self.reviewed):
            check_bag_count(0 if layer is None else len(layer))
