"""Rasters laid out as other programs write them, from a cube of (rows, columns, bands)."""

import zipfile

import h5py
import numpy as np
from bagsight.core.data.sources import RasterSource
from bagsight.core.io.raster.band_choice import live_bands
from bagsight.core.io.raster.scene import open_scene

AXES = {"bsq": (2, 0, 1), "bil": (0, 2, 1), "bip": (0, 1, 2)}
TYPES = {"uint8": 1, "int16": 2, "float32": 4, "float64": 5, "uint16": 12}


def write_envi(path, cube, interleave="bsq", order=0, header=None, offset=0, **fields):
    stored = cube.transpose(AXES[interleave]).astype(cube.dtype.newbyteorder("<>"[order]))
    path.write_bytes(bytes(offset) + stored.tobytes())
    fields |= {"interleave": interleave, "byte_order": order, "header_offset": offset}
    write_header(header or path.with_suffix(".hdr"), cube, **fields)
    return path


def write_header(path, cube, **fields):
    own = dict(zip(("lines", "samples", "bands"), cube.shape))
    own |= {"data_type": TYPES[cube.dtype.name], "file_type": "ENVI Standard"}
    own["map_info"] = ["UTM", 1, 1, 500_000, 5_000_000, 2, 2, 33, "North", "WGS-84"]
    lines = ["ENVI"]
    for key, value in (own | fields).items():
        text = "{\n" + ",\n ".join(map(str, value)) + "}" if np.ndim(value) else value
        lines.append(f"{key.replace('_', ' ')} = {text}")
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def write_zip(path, *files, folder=""):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in files:
            archive.write(file, folder + file.name)
    return path


def write_hdf(path, name, array, axes=None, **attributes):
    """Write an array beside another, so that the file is a container. `axes` make it netCDF."""
    with h5py.File(path, "w") as file:
        cube = file.create_dataset(name, data=array)
        cube.attrs.update(attributes)
        other = file.create_dataset("quality", array.shape, "u1")
        for k, (axis, values) in enumerate((axes or {}).items()):
            scale = file.create_dataset(axis, data=values)
            scale.make_scale(axis)
            if axis in "xy":
                scale.attrs["standard_name"] = np.bytes_(f"projection_{axis}_coordinate")
            cube.dims[k].attach_scale(scale)
            other.dims[k].attach_scale(scale)
    return path


def as_source(raster, **given):
    return raster if isinstance(raster, RasterSource) else RasterSource(str(raster), **given)


def bands_of(raster, **given):
    with open_scene(as_source(raster, **given)) as scene:
        return scene.bands


def read(raster, log=None):
    """Read a whole raster on its live bands."""
    with open_scene(as_source(raster)) as scene:
        live = scene.select(live_bands(scene)[0])
        return live.read_image(live.grid.window)
