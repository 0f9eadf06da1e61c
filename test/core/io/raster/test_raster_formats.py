"""However a cube is stored, it ranks its pixels alike, or is refused with a remedy."""

import gzip
import os
from contextlib import suppress
from pathlib import Path

import h5py
import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely
from bagsight.core.data.bands import MAX_BANDS
from bagsight.core.data.options import LearnOptions
from bagsight.core.data.sources import Labels
from bagsight.core.errors import BagsightError
from bagsight.core.io.raster.envi_header import Header
from bagsight.core.io.raster.scene import open_scene
from bagsight.core.workflows import detection_map, learn_signature
from bagsight.test.rasters import (
    as_source,
    bands_of,
    read,
    write_envi,
    write_hdf,
    write_header,
    write_zip,
)
from bagsight.test.scenes import GRID, WAVELENGTHS, Log, on_map, read_map, write_raster
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.transform import Affine, from_origin
from rasterio.vrt import WarpedVRT

UNPLACED = Affine.scale(1, -1)
X, Y = 500_001.0 + 2 * np.arange(50), 4_999_999.0 - 2 * np.arange(40)
IS_OLD_GDAL = not rasterio.env.GDALVersion.runtime().at_least("3.10")


@pytest.fixture
def cube(planted):
    return np.round(planted.cube * 10_000).astype(np.int16)


@pytest.fixture
def scores(planted, tmp_path):
    """Learn from a raster and map it."""

    def scores(raster, grid=GRID, log=None):
        raster, progress = as_source(raster), (log or Log()).progress
        labels, options = Labels(on_map(planted.boxes, grid)), LearnOptions(method="mi-ace")
        with progress.running():
            model = learn_signature(raster, labels, options)
            detection_map(raster, model, tmp_path / "map.tif")
        assert planted.found_in(tmp_path / "map.tif")
        return read_map(tmp_path / "map.tif")

    return scores


@pytest.fixture
def clean(planted, cube, scores):
    return pytest.approx(scores(planted.variant("clean.tif", cube / 10_000)), abs=1e-4)


def virtual(path, source, numbers, inside=""):
    """Write a virtual raster that has no metadata of its own, as gdalbuildvrt does."""
    bands = "".join(
        f'<VRTRasterBand dataType="Float32"><ComplexSource><SourceFilename relativeToVRT="1">'
        f"{source}</SourceFilename><SourceBand>{number}</SourceBand>{inside}</ComplexSource>"
        "</VRTRasterBand>"
        for number in numbers
    )
    grid = f"<GeoTransform>{str(GRID.to_gdal())[1:-1]}</GeoTransform>"
    path.write_text(f'<VRTDataset rasterXSize="50" rasterYSize="40">{grid}{bands}</VRTDataset>')
    return path


@pytest.mark.parametrize("order", [0, 1])
@pytest.mark.parametrize("interleave", ["bsq", "bil", "bip"])
def test_envi_layouts_rank_alike(tmp_path, cube, scores, clean, interleave, order):
    assert scores(write_envi(tmp_path / "a.img", cube, interleave, order, offset=128)) == clean


@pytest.mark.parametrize(
    ("data", "header"),
    [("a", "a.hdr"), ("a.bil", "a.bil.hdr"), ("a_v2.1", "a_v2.1.hdr"), ("地 1.dat", "地 1.HDR")],
)
def test_envi_by_either_name(tmp_path, cube, scores, clean, data, header):
    write_envi(tmp_path / data, cube, header=tmp_path / header)
    write_raster(tmp_path / f"{Path(header).stem}.tif", cube[..., :3])  # a quick look
    assert scores(tmp_path / data) == clean
    assert scores(tmp_path / header) == clean


@pytest.mark.parametrize(("driver", "name"), [("COG", "b.tif"), ("VRT", "b.vrt"), ("HFA", "b.img")])
def test_copies_rank_alike(planted, tmp_path, cube, scores, clean, driver, name):
    rasterio.shutil.copy(planted.variant("a.tif", cube).path, tmp_path / name, driver=driver)
    assert scores(tmp_path / name) == clean


@pytest.mark.parametrize("name", ["{}", "/vsizip/{}", "/vsizip/{}/in/a.img", "/vsizip/{}/in/a.hdr"])
def test_zipped_envi_ranks_alike(tmp_path, cube, scores, clean, name):
    data = write_envi(tmp_path / "a.img", cube, wavelength=WAVELENGTHS)
    archive = write_zip(tmp_path / "é 1.ZIP", data, tmp_path / "a.hdr", folder="in/")
    assert scores(name.format(archive)) == clean
    assert bands_of(name.format(archive)).wavelengths == pytest.approx(WAVELENGTHS)


def test_a_zipped_geotiff_keeps_its_header_and_is_not_overwritten(tmp_path, cube, scores, clean):
    write_raster(tmp_path / "a.tif", cube)
    header = write_header(tmp_path / "a.hdr", cube, file_type="TIFF", wavelength=WAVELENGTHS)
    archive = write_zip(tmp_path / "a.zip", tmp_path / "a.tif", header)
    assert scores(archive) == clean
    with open_scene(as_source(archive)) as scene:
        assert scene.bands.wavelengths == pytest.approx(WAVELENGTHS)
        assert scene.files == {str(archive)}


def test_netcdf_and_hdf_subdatasets_rank_alike(tmp_path, cube, scores, clean):
    array, axes = np.moveaxis(cube, -1, 0), {"wavelength": WAVELENGTHS, "y": Y, "x": X}
    write_hdf(tmp_path / "a.nc", "cube", array, axes, scale_factor=1e-4)
    write_hdf(tmp_path / "a.h5", "group/cube", array, wavelengths=WAVELENGTHS)
    write_hdf(tmp_path / "bare.h5", "cube", array)
    netcdf, hdf = f'NETCDF:"{tmp_path}/a.nc":cube', f'HDF5:"{tmp_path}/a.h5"://group/cube'
    assert scores(netcdf) == clean
    assert scores(hdf, UNPLACED) == clean
    assert scores(f'HDF5:"{tmp_path}/bare.h5"://cube', UNPLACED) == clean
    assert read(netcdf) == pytest.approx(cube / 10_000)
    assert bands_of(netcdf).wavelengths == pytest.approx(WAVELENGTHS)
    assert IS_OLD_GDAL or bands_of(hdf).wavelengths == pytest.approx(WAVELENGTHS)


@pytest.mark.parametrize(
    ("values", "attributes", "expected"),
    [
        ([1, 2, 3, 4, 5, 7], {}, None),
        ([10, 20, 30, 40, 50, 60], {"long_name": "band"}, None),
        ([101, 102, 103, 104, 105, 106], {}, None),
        ([301, 302, 303, 304, 305, 306], {}, None),
        ([443, 490, 560, 665, 705, 842], {}, 443),
        ([0.45, 0.5, 0.6, 1, 1.6, 2.2], {}, 450),
        ([8, 9, 10, 11, 12, 13], {"units": "um"}, 8000),
        ([401, 402, 403, 404, 405, 406], {"standard_name": "radiation_wavelength"}, 401),
    ],
)
def test_a_netcdf_band_variable_may_only_number_them(tmp_path, cube, values, attributes, expected):
    array = np.moveaxis(cube[..., :6], -1, 0)
    path = write_hdf(tmp_path / "a.nc", "cube", array, {"band": values, "y": Y, "x": X})
    with h5py.File(path, "r+") as file:
        file["band"].attrs.update({key: np.bytes_(text) for key, text in attributes.items()})
    found = bands_of(f'NETCDF:"{path}":cube').wavelengths
    assert (found if found is None else found[0]) == expected


def test_units_rank_alike(planted, cube, scores, clean):
    assert scores(planted.variant("integers.tif", cube)) == clean
    assert scores(planted.variant("radiance.tif", (cube * 3e-9).astype(np.float32))) == clean
    steps, shifts = np.arange(21) % 3 + 1, 100 * np.arange(21) + 500
    coded = planted.variant("coded.tif", (cube * steps + shifts).astype(np.uint16))
    with rasterio.open(coded.path, "r+") as file:
        file.scales, file.offsets = 1e-4 / steps, -1e-4 * shifts / steps
    assert scores(coded) == clean


@pytest.mark.parametrize(
    ("fields", "gain", "offset"),
    [
        ({"reflectance_scale_factor": "10000.0"}, 1e-4, 0),
        ({"reflectance_scale_factor": 0}, 1, 0),
        ({"data_gain_values": [0.5] * 21, "data_offset_values": [3] * 21}, 0.5, 3),
        ({"data_gain_values": [1e-4] * 21, "reflectance_scale_factor": 10_000}, 1e-4, 0),
        ({"data_gain_values": [1] * 21, "reflectance_scale_factor": 10_000}, 1e-4, 0),
        ({"data_reflectance_gain_values": [0.01] * 21}, 0.01, 0),
    ],
)
def test_envi_values_are_scaled_once_and_after_nodata(tmp_path, cube, fields, gain, offset):
    expected = cube * float(gain) + offset
    cube[3, 4, 5], expected[3, 4, 5] = 15_000, np.nan
    path = write_envi(tmp_path / "a.img", cube, data_ignore_value="1.5e+004", **fields)
    assert read(path) == pytest.approx(expected, nan_ok=True)


def test_a_header_does_not_scale_a_geotiff_that_was_converted_from_it(tmp_path, cube):
    write_envi(tmp_path / "a.img", cube, reflectance_scale_factor=10_000, wavelength=WAVELENGTHS)
    converted = write_raster(tmp_path / "a.tif", cube / 10_000)
    assert read(converted) == pytest.approx(cube / 10_000)
    assert bands_of(converted).wavelengths == pytest.approx(WAVELENGTHS)


def test_a_virtual_raster_inherits_its_sources_header(tmp_path, cube):
    fields = {"wavelength": WAVELENGTHS, "fwhm": [9] * 21, "bbl": [1, 0] + [1] * 19}
    write_envi(tmp_path / "a.img", cube, reflectance_scale_factor=10_000, **fields)
    virtual(tmp_path / "a.vrt", "a.img", range(21, 0, -1))
    nested = virtual(tmp_path / "b.vrt", "a.vrt", [21, 20, 19])
    scaled = virtual(tmp_path / "c.vrt", "a.img", [1, 2, 3], "<ScaleRatio>0.0001</ScaleRatio>")
    assert bands_of(tmp_path / "a.vrt").numbers.tolist() == [*range(1, 20), 21]
    for path in (nested, scaled):
        assert read(path) == pytest.approx(cube[..., [0, 2]] / 10_000)
        assert bands_of(path).wavelengths.tolist() == [400, 600]
        assert bands_of(path).widths.tolist() == [9, 9]


def test_a_warped_virtual_raster_inherits_it_too(tmp_path, cube):
    fields = {"wavelength": WAVELENGTHS, "bbl": [1, 0] + [1] * 19}
    write_envi(tmp_path / "a.img", cube, reflectance_scale_factor=10_000, **fields)
    with rasterio.open(tmp_path / "a.img") as file, WarpedVRT(file) as warped:
        rasterio.shutil.copy(warped, tmp_path / "warped.vrt", driver="VRT")
    assert read(tmp_path / "warped.vrt") == pytest.approx(np.delete(cube, 1, -1) / 10_000)


def test_bad_and_dead_bands_change_nothing_and_are_said_once(tmp_path, cube, scores, clean, log):
    noise = np.random.default_rng(0).integers(-9000, 9000, (40, 50, 1))
    dead = np.broadcast_to([-32768, -100], (40, 50, 2))
    path = write_envi(
        tmp_path / "a.img",
        np.dstack([noise, cube, dead]).astype(np.int16),
        bbl=["0.0"] + ["1.0"] * 23,
        data_ignore_value=-32768,
    )
    assert scores(path, log=log) == clean
    for text in ("marked bad in the file: 1.", "mostly nodata: 23.", "constant: 24."):
        assert sum(text in line for line in log.infos) == 1


def test_every_kind_of_gap_is_nodata_in_the_map_and_out_of_the_statistics(planted, scores):
    def with_top_row(value, visible=255):
        planted.cube[0] = value
        source = planted.variant("a.tif", planted.cube)
        with rasterio.open(source.path, "r+") as file:
            file.write_mask(np.vstack([[visible] * 50, np.full((39, 50), 255)]).astype(np.uint8))
        return scores(source)

    expected = with_top_row(np.nan)
    assert np.isnan(expected).sum(axis=1).tolist() == [50] + [0] * 39
    for found in (with_top_row(-np.inf), with_top_row(0), with_top_row(7, visible=0)):
        assert found == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    "order", [np.arange(21)[::-1], np.r_[:9, 11, 9, 10, 12:21]], ids=["descending", "overlapping"]
)
def test_the_order_of_wavelengths_changes_nothing(planted, cube, scores, clean, order):
    source = planted.variant("a.tif", cube[..., order], WAVELENGTHS[order])
    assert scores(source) == clean
    assert bands_of(source).wavelengths == pytest.approx(WAVELENGTHS[order])


def test_duplicate_bands(planted, cube, scores):
    twice = np.r_[:21, :21]
    assert np.isfinite(scores(planted.variant("a.tif", cube[..., twice], WAVELENGTHS[twice]))).all()


@pytest.mark.parametrize("method", ["mi-ace", "auto"])
def test_fewer_background_pixels_than_bands(planted, tmp_path, method):
    chip = np.repeat(planted.cube[2:14, 3:15], 10, axis=-1)
    chip += np.random.default_rng(0).normal(0, 0.003, chip.shape)
    source = planted.variant("chip.tif", chip, None)
    labels = Labels(on_map([shapely.box(4, 4, 5, 5)]))
    model = learn_signature(source, labels, LearnOptions(method=method))
    detection_map(source, model, tmp_path / "map.tif")
    found = read_map(tmp_path / "map.tif")
    assert np.argwhere(found == found.max()).tolist() == [[4, 4]]


@pytest.mark.parametrize(
    ("crs", "grid"),
    [
        ("EPSG:32633", GRID * Affine.rotation(90)),
        ("EPSG:32633", GRID * Affine.rotation(31)),
        ("EPSG:4326", from_origin(15, 60, 4e-5, 2e-5)),
        ("EPSG:2263", from_origin(1e6, 2e5, 6, 6)),
        (None, GRID),
    ],
    ids=["on its side", "rotated", "degrees", "feet", "no CRS"],
)
def test_any_grid_is_mapped_as_it_is(planted, tmp_path, cube, scores, clean, crs, grid):
    assert scores(planted.variant("a.tif", cube, crs=crs, transform=grid), grid) == clean
    with rasterio.open(tmp_path / "map.tif") as file:
        assert (file.crs, file.transform) == (crs, grid)


@pytest.mark.parametrize("size", [0, 100, 83_999])
@pytest.mark.parametrize("name", ["a.img", "a.hdr", "a.zip", "a.vrt"])
def test_a_short_envi_file_is_refused(tmp_path, cube, name, size):
    os.truncate(write_envi(tmp_path / "a.img", cube), size)
    write_zip(tmp_path / "a.zip", tmp_path / "a.img", tmp_path / "a.hdr")
    virtual(tmp_path / "a.vrt", "a.img", [1, 2])
    with pytest.raises(BagsightError, match=f"{size} bytes.* promises 84000. Copy it again"):
        read(tmp_path / name)


def test_a_short_file_is_refused_whatever_the_case_of_its_header(tmp_path, cube):
    os.truncate(write_envi(tmp_path / "a.img", cube, header=tmp_path / "A.Hdr"), 80_000)
    with pytest.raises(BagsightError, match="cut short"):
        read(tmp_path / "a.img")


def test_compressed_envi(tmp_path, cube):
    path = write_envi(tmp_path / "a.img", cube, file_compression=1)
    path.write_bytes(gzip.compress(path.read_bytes()))
    assert read(path) == pytest.approx(cube)
    os.truncate(path, 30_000)
    with pytest.raises(BagsightError, match="cut short"):
        read(path)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"data_type": 1}, "describes only 42000. Correct"),
        ({"file_type": "ENVI Spectral Library"}, "Give it as the model"),
        ({"samples": "many"}, "Cannot open"),
    ],
)
def test_a_header_of_something_else_is_refused(tmp_path, cube, fields, message):
    with pytest.raises(BagsightError, match=message):
        read(write_envi(tmp_path / "a.img", cube, **fields))


def test_a_header_needs_one_data_file(tmp_path, cube):
    with pytest.raises(BagsightError, match=r"only a header. Put its data file beside it"):
        read(write_header(tmp_path / "a.hdr", cube))
    for name in ("a.bil", "a.bsq"):
        write_envi(tmp_path / name, cube)
    with pytest.raises(BagsightError, match=r"Give its data file: a\.bil or a\.bsq"):
        read(tmp_path / "a.hdr")


def test_an_archive_needs_one_raster(planted, tmp_path, cube):
    files = [Path(planted.variant(name, cube).path) for name in ("a.tif", "b.tif")]
    with pytest.raises(BagsightError, match=r"2 rasters. Give one of: /vsizip/.*two.zip/a\.tif"):
        read(write_zip(tmp_path / "two.zip", *files))
    with pytest.raises(BagsightError, match=r"0 rasters. Unpack it"):
        read(write_zip(tmp_path / "none.zip"))
    os.truncate(tmp_path / "two.zip", 5000)
    with pytest.raises(BagsightError, match=r"cut short.* Copy it again"):
        read(tmp_path / "two.zip")


@pytest.mark.parametrize("source", ["gone.tif", "a.vrt"])
def test_a_virtual_raster_without_a_source_is_refused(tmp_path, source):
    with pytest.raises(BagsightError, match=r"a\.vrt"):
        read(virtual(tmp_path / "a.vrt", source, [1, 2]))


def test_a_container_names_what_to_open(tmp_path, cube):
    with pytest.raises(BagsightError, match=r"no bands of its own. Open one") as refusal:
        read(write_hdf(tmp_path / "a b.h5", "cube", np.moveaxis(cube, -1, 0)))
    offered = str(refusal.value).partition("subdatasets: ")[2].split(", ")[0]
    assert read(offered) == pytest.approx(cube)


@pytest.mark.skipif(IS_OLD_GDAL, reason="this GDAL leaves the cube on its side, so it is refused")
def test_emit_is_read_where_gdal_turns_it_upright_and_else_refused(tmp_path, cube):
    axes = {"downtrack": np.arange(40), "crosstrack": np.arange(50), "bands": np.arange(21)}
    path = write_hdf(tmp_path / "a.nc", "reflectance", cube, axes)
    with h5py.File(path, "r+") as file:
        bands = {"wavelengths": WAVELENGTHS, "fwhm": [8.5] * 21, "good_wavelengths": [0] + [1] * 20}
        for name, values in bands.items():
            variable = file.create_dataset(f"sensor_band_parameters/{name}", data=values)
            variable.dims[0].attach_scale(file["bands"])
    name = f'NETCDF:"{path}":reflectance'
    assert np.sort(read(name), axis=0) == pytest.approx(np.sort(cube[..., 1:], axis=0))
    assert bands_of(name).wavelengths == pytest.approx(WAVELENGTHS[1:])
    assert bands_of(name).widths == pytest.approx([8.5] * 20)
    with pytest.raises(BagsightError, match=r"wrong axis.* Transpose it"):
        read(f'HDF5:"{path}"://reflectance')


def test_a_netcdf_cube_with_its_bands_last_is_refused(tmp_path, cube):
    path = write_hdf(tmp_path / "a.nc", "cube", cube, {"y": Y, "x": X, "wl": WAVELENGTHS})
    with pytest.raises(BagsightError, match=r"40 bands of 50 x 21 pixels.* Transpose it"):
        read(f'NETCDF:"{path}":cube')


@pytest.mark.parametrize(
    ("array", "order"),
    [
        ("HDFEOS/SWATHS/PRS_L2D_HCO/Data Fields/VNIR_Cube", (0, 2, 1)),
        ("SJER/Reflectance/Reflectance_Data", (0, 1, 2)),
    ],
    ids=["PRISMA", "NEON"],
)
def test_a_products_cube_without_its_metadata_is_refused(tmp_path, cube, array, order):
    file = write_hdf(tmp_path / "a.h5", array, cube.transpose(order))
    for name in (file, f'HDF5:"{file}"://{array.replace(" ", "_")}'):
        with pytest.raises(BagsightError, match=r"unknown layout: it lacks.* Download it again"):
            read(name)


@pytest.mark.parametrize("name", ["cubus_gamsberg_subset", "enmap_potsdam_tile_160_160.tif"])
def test_a_nameless_real_cube_is_judged_by_its_values(shared, tmp_path, name):
    cube = read(shared(f"formats/rasters/{name}"))
    for layout, order in {"bsq": (2, 0, 1), "bil": (0, 2, 1), "bip": (0, 1, 2)}.items():
        write_hdf(tmp_path / f"{layout}.h5", "cube", cube.transpose(order))
    assert read(f'HDF5:"{tmp_path}/bsq.h5"://cube') == pytest.approx(cube, nan_ok=True)
    for layout in ("bil", "bip"):
        with pytest.raises(BagsightError, match="wrong axis"):
            read(f'HDF5:"{tmp_path}/{layout}.h5"://cube')


def test_a_web_service_is_refused(tmp_path):
    (tmp_path / "tiles.xml").write_text(
        f'<GDAL_WMS><Service name="TMS"><ServerUrl>{tmp_path.as_uri()}/${{z}}.png</ServerUrl>'
        "</Service><DataWindow><UpperLeftX>0</UpperLeftX><UpperLeftY>1</UpperLeftY><LowerRightX>1"
        "</LowerRightX><LowerRightY>0</LowerRightY><TileLevel>0</TileLevel><TileCountX>1"
        "</TileCountX><TileCountY>1</TileCountY></DataWindow></GDAL_WMS>"
    )
    with pytest.raises(BagsightError, match=r"web service.* Save it as a GeoTIFF"):
        read(tmp_path / "tiles.xml")


def test_too_many_bands_are_refused_but_a_subset_of_them_is_read(tmp_path, cube):
    many = np.resize(cube.astype(np.uint8), (40, 50, MAX_BANDS + 1))
    with pytest.raises(BagsightError, match=f"the limit is {MAX_BANDS}.* keep fewer"):
        read(write_envi(tmp_path / "a.img", many))
    assert read(virtual(tmp_path / "a.vrt", "a.img", [1, 2])) == pytest.approx(many[..., :2])


@pytest.mark.parametrize(
    ("name", "live", "low", "high", "brightest"),
    [
        ("DLR_HySU_HS_full.tif", 135, 417, 903, 1.5),
        ("DLR_HySU_HS_full.hdr", 135, 417, 903, 1.5),
        ("enmap_potsdam_tile_160_160.tif", 218, 418, 2446, 1),
        ("cubus_gamsberg_subset.hdr", 189, 427, 2325, 1e4),
        ("envi", 177, 460, 2409, 1e4),
    ],
)
def test_real_files(shared, name, live, low, high, brightest):
    path = shared(f"formats/rasters/{name}")
    values, wavelengths = read(path), bands_of(path).wavelengths
    assert values.shape[-1] == live
    assert wavelengths[[0, -1]] == pytest.approx([low, high], abs=1)
    assert brightest / 10 < np.nanmax(values) <= brightest


KEYS = (
    *("samples", "lines", "bands", "data type", "byte order", "header offset", "interleave"),
    *("file type", "file compression", "major frame offsets", "wavelength", "wavelength units"),
    *("fwhm", "bbl", "band names", "reflectance scale factor", "data ignore value"),
    *("data gain values", "data offset values", "data reflectance gain values"),
)
WORDS = st.sampled_from(
    ["0", "1", "2", "3", "4", "-1", "0.5", "500", "1e299", "1e-320", "nan", "9" * 30, "Wavenumber"]
)
VALUES = WORDS | st.text("0123456789{},=;.\n é\0", max_size=8)
LISTS = st.lists(WORDS, min_size=2, max_size=4).map(lambda words: f"{{{', '.join(words)}}}")


@settings(max_examples=200)
@given(st.dictionaries(st.sampled_from(KEYS), VALUES | LISTS, max_size=3))
def test_any_header_gives_values_or_a_plain_error(tmp_path_factory, fields):
    cube = np.arange(1, 61, dtype=np.int16).reshape(4, 5, 3)
    path = write_envi(tmp_path_factory.getbasetemp() / "fuzzed.img", cube)
    with open(path.with_suffix(".hdr"), "a", encoding="utf-8") as file:
        file.writelines(f"{key} = {value}\n" for key, value in fields.items())
    with suppress(BagsightError):
        values = read(path.with_suffix(".hdr"))
        assert not np.isinf(values).any()


def test_a_header_is_read_whatever_the_encoding_of_its_description(tmp_path):
    (tmp_path / "a.hdr").write_bytes(b"\x81\x90")
    assert Header.read(tmp_path / "a.hdr") is None
    (tmp_path / "a.hdr").write_bytes(b"ENVI\ndescription = {\x81\x90}\nbands = 3")
    assert Header.read(tmp_path / "a.hdr").integer("bands") == 3


@given((st.text(max_size=40) | st.text("a ={},;\n", max_size=40)).map(str.encode))
def test_any_text_after_the_fields_of_a_header_leave_them_whole(tmp_path_factory, rest):
    path = tmp_path_factory.getbasetemp() / "bytes.hdr"
    path.write_bytes(b"ENVI\r\n; lines = 1\r\nLines  = 7\r\n" + rest)
    assert Header.read(path).integer("lines") == 7
