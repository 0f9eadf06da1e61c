"""The files that describe another by their name, and would be wrong about its successor."""

from __future__ import annotations

import os
from pathlib import Path

_RASTER = (
    *(".aux.xml", ".aux", ".hdr", ".enp", ".vat.dbf", ".vat.cpg"),
    *(".ovr", ".ovr.aux.xml", ".msk", ".msk.ovr", ".msk.aux.xml"),
)
_DATABASE = ("-wal", "-shm", "-journal")  # SQLite would replay an old log into the new file
# By a file's suffix, what its sidecars add to its whole name. No other file can own these.
AFTER_NAME = {
    **dict.fromkeys((".tif", ".tiff", ".vrt"), _RASTER),
    **dict.fromkeys((".sli", ".lib"), (".hdr", ".aux.xml")),
    **dict.fromkeys((".sqlite", ".db", ".spatialite"), _DATABASE),
    ".gpkg": (*_DATABASE, ".aux.xml"),
}
# What they have in place of that suffix. Styles and metadata are the user's own, and are not here.
AFTER_STEM = {
    ".shp": (
        *(".shx", ".dbf", ".prj", ".qpj", ".cpg", ".qix", ".sbn", ".sbx", ".fbn", ".fbx"),
        *(".ain", ".aih", ".ixs", ".mxs", ".idm", ".ind"),
    ),
    **dict.fromkeys((".tif", ".tiff"), (".tfw", ".tifw", ".tiffw", ".wld", ".aux", ".rrd")),
    **dict.fromkeys((".sli", ".lib"), (".hdr",)),
    ".tab": (".dat", ".id", ".map", ".ind"),
    ".mif": (".mid",),
    ".gml": (".xsd", ".gfs"),
    ".csv": (".csvt", ".prj"),
    ".dbf": (".cpg",),
}
# Of those, the ones that a file of another format may own, and the ones that are data themselves.
SHARED = {".prj", ".cpg", ".ind", ".wld", ".aux", ".rrd", ".hdr"}
STANDALONE = {".dbf", ".dat", ".map", ".id", ".mid", ".xsd"}
SELF_CONTAINED = {".json", ".geojson", ".html", ".gpkg", ".gpx", ".kml", ".fgb", ".qml", ".qmd"}


def sidecars_of(path: Path) -> list[Path]:
    """List the sidecars of `path`, in any letter case. A new file must not inherit them."""
    suffix = path.suffix.lower()
    if suffix not in AFTER_NAME | AFTER_STEM or not path.parent.is_dir():
        return []
    start = path.stem.lower()
    neighbours = [file for file in path.parent.iterdir() if file.name.lower().startswith(start)]
    sidecars = _ending_in(path.name, AFTER_NAME.get(suffix, ()), neighbours)
    sidecars += _ending_in(path.stem, _stem_endings(path, neighbours), neighbours)
    # Where letter case counts, Site.tif and site.tif are two files, each with its own sidecars.
    twins = [one for one in neighbours if _is_twin(one, path)]
    return [one for one in sidecars if not any(_suits_better(one, twin, path) for twin in twins)]


def _ending_in(start: str, endings: tuple[str, ...], files: list[Path]) -> list[Path]:
    names = {start.lower() + ending for ending in endings}
    return [file for file in files if file.name.lower() in names and file.is_file()]


def _stem_endings(path: Path, neighbours: list[Path]) -> tuple[str, ...]:
    """Return the endings that surely mark this file's sidecars, and not another file's."""
    endings = AFTER_STEM.get(path.suffix.lower(), ())
    others = {one.suffix.lower() for one in neighbours if one.stem.lower() == path.stem.lower()}
    if path.suffix.lower() == ".shp" and (path.exists() or ".shx" in others):
        return endings
    others -= {path.suffix.lower(), *endings, *SELF_CONTAINED}
    spared = {ending for suffix in others for ending in AFTER_STEM.get(suffix, ())}
    if others or not path.exists():
        spared |= SHARED
    if not path.exists():
        spared |= STANDALONE
    return tuple(ending for ending in endings if ending not in spared)


def _is_twin(file: Path, path: Path) -> bool:
    if file.name == path.name or file.name.lower() != path.name.lower():
        return False
    return not (path.exists() and os.path.samefile(file, path))


def _suits_better(sidecar: Path, twin: Path, path: Path) -> bool:
    """Whether a sidecar is spelt more like the twin than like the path."""

    def likeness(file: Path) -> tuple[bool, ...]:
        has_name, has_stem = (sidecar.name.startswith(one) for one in (file.name, file.stem))
        return has_stem, has_name, file.suffix.isupper() == sidecar.suffix.isupper()

    return likeness(twin) > likeness(path)
