"""What the panel has learned, as the algorithm and the parameters that finish the job."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsFeatureRequest,
    QgsProject,
    QgsRasterLayer,
    QgsVectorFileWriter,
    QgsVectorLayer,
)

from ..core.data.sources import CLASS
from ..core.errors import BagsightError
from ..core.workflows import live
from .marks import AREA, MARKS, VERDICTS, Marks, marked_on
from .runs import loaded

MODEL_FILE, AREAS_FILE = "model.json", "areas.csv"
Parameters = dict[str, Any]


@dataclass(frozen=True)
class Job:
    """What the user asks of a run.

    Args:
        of_cover: Whether it maps land cover, and does not list targets.
        keep, waypoints, library: For targets, `KEEP`, the waypoints' suffix, and any library.
        min_area: For land cover, the smallest patch in hectares.
    """

    of_cover: bool
    keep: str
    waypoints: str
    library: str
    min_area: float

    @property
    def applier(self) -> str:
        """The algorithm that goes by a model."""
        return "classmap" if self.of_cover else "targetlist"

    @property
    def learner(self) -> str:
        """The algorithm that goes by the marks."""
        return "classify" if self.of_cover else "findtargets"

    def settings(self, folder: Path, name: str, is_on_earth: bool) -> Parameters:
        """Return the settings, and the outputs into a folder, of a run on the raster `name`."""
        report = {"REPORT": str(folder / "report.html")}
        if self.of_cover:
            return report | {
                "MIN_AREA": self.min_area or None,
                "OUTPUT": loaded(folder / "classes.tif", f"Class map ({name})"),
                "OUTPUT_POLYGONS": loaded(folder / "classes.gpkg", f"Class polygons ({name})"),
                "OUTPUT_AREAS": loaded(folder / AREAS_FILE, f"Areas ({name})"),
                "OUTPUT_CERTAINTY": str(folder / "certainty.tif"),
            }
        waypoints = folder / f"waypoints{self.waypoints}"
        return report | {
            "KEEP": self.keep,
            "LIBRARY": self.library or None,
            "OUTPUT": loaded(folder / "detections.gpkg", f"Detections ({name})"),
            "OUTPUT_MAP": loaded(folder / "map.tif", f"Detection map ({name})"),
            "OUTPUT_WAYPOINTS": str(waypoints) if self.waypoints and is_on_earth else None,
        }

    def warnings(self, is_on_earth: bool) -> list[str]:
        """Say what a run leaves out."""
        if self.of_cover or is_on_earth or not self.waypoints:
            return []
        return ["No waypoints were written: the raster has no CRS that places it on the Earth."]


def saved_labels(
    marks: Marks, raster: QgsRasterLayer, folder: Path, left_out: Collection[object] = ()
) -> Parameters:
    """Save the marks, less those with some ids, and the verdicts. Return their parameters."""
    of_cover = marks.setup.of_cover
    own = saved(marks.layer(MARKS), folder, MARKS, left_out)
    verdicts = None if of_cover else saved(marks.layer(VERDICTS), folder, VERDICTS)
    given: Parameters = {"BAGS": own, "REVIEWED": verdicts}
    if marked_on(raster.id(), raster.crs(), of_cover).rests_on_verdicts or not own:
        given = {"BAGS": verdicts, "NEGATIVE_BAGS": own}
    # The outlines hold the position error already.
    return given | {"LABEL_FIELD": CLASS, "POSITION_ERROR": 0} if given["BAGS"] else {}


def saved_area(marks: Marks, folder: Path) -> Parameters:
    return {"MASK": saved(marks.layer(AREA), folder, AREA)}


def new_folder(home: Path) -> Path:
    try:
        folders = (home / f"{live.RESULTS}{number}" for number in count(1))
        folder = next(one for one in folders if not one.exists())
        folder.mkdir(parents=True)
    except OSError as error:
        raise BagsightError(
            f"Cannot make a folder in '{home}': {error.strerror}. Choose another place to save in."
        ) from error
    return folder.absolute()


def saved(
    layer: QgsVectorLayer | None, folder: Path, role: str, left_out: Collection[object] = ()
) -> str | None:
    if layer is not None and left_out:
        kept = [one for one in layer.allFeatureIds() if one not in left_out]
        layer = layer.materialize(QgsFeatureRequest().setFilterFids(kept))
    if layer is None or not layer.featureCount():
        return None
    path = str(folder / f"{role.lower()}.gpkg")
    context = QgsProject.instance().transformContext()
    options = QgsVectorFileWriter.SaveVectorOptions()
    error, message, *_ = QgsVectorFileWriter.writeAsVectorFormatV3(layer, path, context, options)
    if error != QgsVectorFileWriter.WriterError.NoError:
        raise BagsightError(f"Cannot write '{path}': {message}")
    return path


def own_copy(raster: QgsRasterLayer) -> QgsRasterLayer:
    """Copy the layer with its nodata, since the user may remove it while it is being mapped."""
    copy, given = raster.clone(), raster.dataProvider()
    for band in range(1, raster.bandCount() + 1):
        copy.dataProvider().setUserNoDataValue(band, given.userNoDataValues(band))
        copy.dataProvider().setUseSourceNoDataValue(band, given.useSourceNoDataValue(band))
    return copy
