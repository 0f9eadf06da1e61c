"""Detections as named points for a GPS: GPX, KML or CSV."""

from __future__ import annotations

import io
import re
from pathlib import Path

import numpy as np
import shapely
from pandas import DataFrame

from ..data.options import LIKELY
from ..data.sources import CLASS, CONFIRMED, REJECTED, REVIEW
from ..errors import BagsightError
from .cells import as_cell
from .draft import Draft
from .output import Outputs, PathLike
from .raster.grid import Grid

SUFFIXES = (".gpx", ".kml", ".csv")
NAME_LENGTH = 24  # of the class in a name; many receivers show 30 characters
# The first fields of GDAL's waypoints. pyogrio fills fields by their place, so none is left out.
GPX_FIELDS = ["ele", "time", "magvar", "geoidheight", "name", "cmt", "desc", "src"]
GPX_FIELDS += [f"link{k}_{part}" for k in (1, 2) for part in ("href", "text", "type")] + ["sym"]
# By status, the symbols that Garmin's receivers and most phone apps know.
SYMBOLS = {CONFIRMED: "Flag, Green", "likely": "Flag, Blue", "possible": "Flag, Red"}
_NOT_IN_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def claim_waypoints(outputs: Outputs, path: PathLike | None, grid: Grid) -> Draft | None:
    """Claim the file of waypoints, if one is asked for. The raster must lie on the Earth."""
    if not path:
        return None
    draft = outputs.claim(path)
    if Path(path).suffix.lower() not in SUFFIXES:
        raise BagsightError(f"The name of the waypoints must end in .gpx, .kml or .csv: '{path}'.")
    if grid.footprint is None:
        raise BagsightError(
            "Waypoints need longitudes and latitudes, but the raster is not placed on the Earth. "
            "Give it a CRS, or leave the waypoints out."
        )
    return draft


def write_waypoints(detections: DataFrame, draft: Draft, unnamed: str) -> None:
    """Write the detections that are not rejected. Those with no class are called `unnamed`."""
    table = DataFrame(detections[detections["rank"].notna() & (detections[REVIEW] != REJECTED)])
    unchecked = np.where(table["confidence"] >= LIKELY, "likely", "possible")
    table["status"] = np.where(table[REVIEW] == CONFIRMED, CONFIRMED, unchecked)
    table = table.astype({"rank": int}).round({"lat": 7, "lon": 7, "confidence": 3, "score": 4})
    table["name"] = _names(table, unnamed)
    facts = [one for one in ("rank", CLASS, "confidence", "score", "material") if one in table]
    suffix = draft.name.suffix.lower()
    if suffix == ".csv":
        cells = table[["name", "lat", "lon", *facts, "status"]].map(as_cell)
        draft.write_text(cells.to_csv(index=False))
        return
    notes = [", ".join(f"{key} {row[key]}" for key in facts) for row in table.to_dict("records")]
    notes = [_NOT_IN_XML.sub(" ", f"{one}, {note}") for one, note in zip(table["status"], notes)]
    if suffix == ".gpx":
        table = table.assign(cmt=table["status"], desc=notes, sym=table["status"].map(SYMBOLS))
        content = _through_gdal(table, "GPX", GPX_FIELDS, CREATOR="Bagsight")
    else:
        content = _through_gdal(table.assign(description=notes), "KML", ["name", "description"])
    draft.write_bytes(content)


def _names(table: DataFrame, unnamed: str) -> list[str]:
    """Name each point by its class and rank, padded so that a receiver lists them in order."""
    classes = table[CLASS].fillna(unnamed) if CLASS in table else [unnamed] * len(table)
    titles = [_NOT_IN_XML.sub(" ", name)[:NAME_LENGTH].strip() for name in classes]
    digits = len(str(len(table)))
    return [f"{title} {rank:0{digits}}" for title, rank in zip(titles, table["rank"])]


def _through_gdal(table: DataFrame, driver: str, fields: list[str], **options: str) -> bytes:
    """Return the file's content. A GeoDataFrame's CRS would call pyproj, which can crash QGIS."""
    from pyogrio.raw import write

    points = shapely.to_wkb(shapely.points(table[["lon", "lat"]].to_numpy(float)))
    columns = [column.to_numpy() for _, column in table.reindex(columns=fields).items()]
    content = io.BytesIO()
    write(
        content,
        points,
        columns,
        fields,
        layer="Detections",
        driver=driver,
        geometry_type="Point",
        crs="EPSG:4326",
        encoding="UTF-8",
        dataset_options=options,
    )
    return content.getvalue()
