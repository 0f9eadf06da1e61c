"""Detections as named points for a GPS: GPX, KML or CSV."""

from __future__ import annotations

import re
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring  # nosec B405

from pandas import DataFrame

from ..data.sources import CLASS, REJECTED, REVIEW
from ..errors import BagsightError
from .cells import as_cell
from .draft import Draft
from .output import Outputs, PathLike
from .raster.grid import Grid

SUFFIXES = (".gpx", ".kml", ".csv")
NAME_LENGTH = 24  # of the class in a name; many receivers show 30 characters
_CONTROLS = re.compile(r"[\x00-\x1f]")  # which XML cannot hold


def claim_waypoints(outputs: Outputs, path: PathLike | None, grid: Grid) -> Draft | None:
    """Claim among the `outputs` any `path` for waypoints, whose `grid` must be on the Earth."""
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
    """Write the ranked `detections` to a `draft`. Those with no class are called `unnamed`."""
    table = DataFrame(detections[detections["rank"].notna() & (detections[REVIEW] != REJECTED)])
    table = table.astype({"rank": int}).round({"lat": 7, "lon": 7, "confidence": 3, "score": 4})
    classes = table[CLASS].fillna(unnamed) if CLASS in table else [unnamed] * len(table)
    digits = len(str(len(table)))  # so that a receiver lists them in order
    pairs = zip(classes, table["rank"])
    table["name"] = [
        f"{_CONTROLS.sub(' ', c)[:NAME_LENGTH].strip()} {r:0{digits}}" for c, r in pairs
    ]
    facts = [one for one in ("rank", CLASS, "confidence", "score", "material") if one in table]
    if draft.name.suffix.lower() == ".csv":
        table = table[["name", "lat", "lon", *facts]]
        cells = {
            name: [as_cell(v) if isinstance(v, str) else v for v in table[name]] for name in table
        }
        draft.write_text(DataFrame(cells).to_csv(index=False))
        return
    notes = [", ".join(f"{key} {row[key]}" for key in facts) for row in table.to_dict("records")]
    table["note"] = [_CONTROLS.sub(" ", note) for note in notes]
    root = _gpx(table) if draft.name.suffix.lower() == ".gpx" else _kml(table)
    indent(root)
    draft.write_bytes(tostring(root, "UTF-8", xml_declaration=True))


def _gpx(table: DataFrame) -> Element:
    root = Element(
        "gpx", version="1.1", creator="Bagsight", xmlns="http://www.topografix.com/GPX/1/1"
    )
    for row in table.itertuples():
        point = SubElement(root, "wpt", lat=f"{row.lat:.7f}", lon=f"{row.lon:.7f}")
        SubElement(point, "name").text, SubElement(point, "desc").text = row.name, row.note
    return root


def _kml(table: DataFrame) -> Element:
    root = Element("kml", xmlns="http://www.opengis.net/kml/2.2")
    document = SubElement(root, "Document")
    SubElement(document, "name").text = "Detections"
    for row in table.itertuples():
        mark = SubElement(document, "Placemark")
        SubElement(mark, "name").text, SubElement(mark, "description").text = row.name, row.note
        SubElement(SubElement(mark, "Point"), "coordinates").text = f"{row.lon:.7f},{row.lat:.7f}"
    return root
