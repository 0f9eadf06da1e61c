"""Two small spectra, written in each format of library."""

import json
import sqlite3
from contextlib import closing

import numpy as np
from bagsight.test.scenes import SPECTRA, WAVELENGTHS

NAMES, VALUES = ("tarp", "sol séché"), SPECTRA[:2]


def listed(values):
    return "{" + ", ".join(map(str, values)) + "}"


def table(folder):
    rows = (";".join(map(str, row)) for row in np.vstack([WAVELENGTHS, 100 * VALUES]).T)
    return _write(folder / "table.csv", "nm;" + ";".join(NAMES), *rows)


def envi(folder, name="library.sli", kind="<f4", code=4, scale=1, offset=0, values=VALUES, **more):
    (folder / name).write_bytes(bytes(offset) + (values * scale).astype(kind).tobytes())
    fields = {"samples": len(WAVELENGTHS), "lines": 2, "bands": 1, "header offset": offset}
    fields |= {"file type": "ENVI Spectral Library", "data type": code}
    fields |= {"byte order": int(kind[0] == ">"), "spectra names": listed(NAMES)}
    fields |= {"wavelength": listed(WAVELENGTHS)} | {
        k.replace("_", " "): v for k, v in more.items()
    }
    _write((folder / name).with_suffix(".hdr"), "ENVI", *(f"{k} = {v}" for k, v in fields.items()))
    return folder / name


def envi_plot(folder):
    columns = [f"Column {k}: {name}~~{k - 1}" for k, name in enumerate(NAMES, 2)]
    rows = ("  ".join(map(str, row)) for row in np.vstack([WAVELENGTHS / 1000, 1e4 * VALUES]).T)
    return _write(folder / "plot.txt", "ENVI ASCII Plot File", "Column 1: X Axis", *columns, *rows)


def ecostress(folder):
    header = ["Name: tarp", "Description: 2 by 3", "X Units: Wavelength (micrometers)"]
    header += ["Y Units:Reflectance (percent)", f"Number of X Values: {len(WAVELENGTHS)}", ""]
    rows = (f"{x / 1000}\t {100 * y}" for x, y in zip(WAVELENGTHS[::-1], VALUES[0, ::-1]))
    return _write(folder / "tarp.spectrum.txt", *header, *rows)


def asd(folder):
    header = ["Text conversion of header file tarp.asd", "-----", "\0" * 9, "Integration time : 17"]
    header += ["Channel 1 wavelength = 400 wavelength step = 100", "xmin = 400 xmax= 2400"]
    rows = (f"{x}\t {y}" for x, y in zip(WAVELENGTHS, VALUES[0]))
    return _write(folder / "tarp.asd.txt", *header, "Wavelength\ttarp", *rows)


def usgs(folder, values=VALUES[0]):
    title = " splib07a Record=7: Wavelengths"
    _write(folder / "splib07a_Wavelengths_ASD_21_ch.txt", title, *WAVELENGTHS / 1000)
    _write(folder / "splib07a_Wavelengths_BECK_21_ch.txt", title, *WAVELENGTHS / 900)
    (folder / "ChapterA").mkdir(exist_ok=True)
    path = folder / "ChapterA/splib07a_tarp_ASDFRa_AREF.txt"
    return _write(path, " splib07a Record=9: tarp     ASDFRa AREF", *values)


def profile(values, **more):
    return {"x": (WAVELENGTHS / 1000).tolist(), "y": values.tolist(), "xUnit": "μm"} | more


def geojson(folder, name="library.geojson", encode=dict, **more):
    properties = ({"Name": n, "p": encode(profile(v, **more))} for n, v in zip(NAMES, VALUES))
    features = [{"type": "Feature", "geometry": None, "properties": p} for p in properties]
    return _write(folder / name, json.dumps({"type": "FeatureCollection", "features": features}))


def geopackage(folder, encode=lambda p: json.dumps(p).encode()):
    path = folder / "спектры #1.gpkg"
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(
            "CREATE TABLE gpkg_contents (table_name, data_type);"
            "INSERT INTO gpkg_contents VALUES ('layer_styles', 'attributes'), ('a b', 'features');"
            "CREATE TABLE layer_styles (styleQML); INSERT INTO layer_styles VALUES ('<qgis/>');"
            'CREATE TABLE "a b" (fid INTEGER PRIMARY KEY, name, profiles, empty)'
        )
        rows = [(name, encode(profile(v))) for name, v in zip(NAMES, VALUES)]
        database.executemany('INSERT INTO "a b" (name, profiles) VALUES (?, ?)', rows)
    return path


def _write(path, *lines):
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return path


FORMATS = {
    "table": table,
    "envi": envi,
    "envi header": lambda folder: envi(folder).with_suffix(".hdr"),
    "envi integers": lambda folder: envi(folder, "no suffix", ">i2", 2, 10_000, offset=7),
    "envi wrong factor": lambda folder: envi(folder, "a.lib", reflectance_scale_factor=10_000),
    "envi plot": envi_plot,
    "ecostress": ecostress,
    "asd": asd,
    "usgs": usgs,
    "geojson": geojson,
    "geojson text": lambda folder: geojson(folder, "library.json", json.dumps),
    "geopackage blob": geopackage,
    "geopackage text": lambda folder: geopackage(folder, json.dumps),
}
