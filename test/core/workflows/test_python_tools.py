"""Rasters from xarray and STAC, the command, and what a notebook shows."""

import json
from datetime import datetime
from pathlib import Path

import dask
import geopandas
import numpy as np
import pystac
import pytest
import rasterio
import rioxarray
from bagsight.core.command import main
from bagsight.core.errors import BagsightError
from bagsight.core.io.raster.scene import open_scene
from bagsight.core.workflows import (
    LearnOptions,
    classify,
    detection_map,
    find_targets,
    learn_signature,
    score_map,
)
from bagsight.test import deliveries as made
from bagsight.test.scenes import CRS, GRID, WAVELENGTHS, read_map
from rasterio.transform import Affine


@pytest.fixture
def array(planted):
    with rioxarray.open_rasterio(planted.raster.path) as opened:
        return opened.load().assign_coords(wavelength=("band", WAVELENGTHS / 1000))


@pytest.mark.parametrize("method", ["auto", "mi-ace"])
def test_an_xarray_cube_in_any_order_gives_the_files_map(planted, array, method, tmp_path):
    find_targets(
        planted.raster, planted.labels, LearnOptions(method), output_map=tmp_path / "m.tif"
    )
    right = read_map(tmp_path / "m.tif").squeeze()
    turned = (
        array.swap_dims(band="wavelength").transpose("x", "wavelength", "y").expand_dims("time")
    )
    for data in (
        array,
        turned,
        turned.chunk(x=17, y=9, wavelength=8),
        array.to_dataset(name="reflectance"),
    ):
        scores = find_targets(data, planted.labels, LearnOptions(method)).map
        np.testing.assert_allclose(scores, right, atol=1e-4)
        assert (scores.dims, scores.rio.crs, scores.rio.transform()) == (("y", "x"), CRS, GRID)


def test_a_map_on_dask_is_lazy_and_has_a_band_for_each_class(kinds):
    model, started = learn_signature(kinds.raster, kinds.labels), []
    with rioxarray.open_rasterio(kinds.raster.path, chunks={"x": 16, "y": 16}) as array:
        scores = detection_map(array, model)
        with dask.callbacks.Callback(pretask=lambda key, *_: started.append(key)):
            scores[:, :4, :4].compute()
            corner, values = len(started), scores.values
    assert 0 < corner < (len(started) - corner) / 2
    assert [*scores["class"].values][1:] == [*model.detectors]
    np.testing.assert_allclose(values, detection_map(kinds.raster, model), atol=1e-4)


def test_a_dataset_with_a_variable_for_each_band_goes_by_their_names(array):
    bands = array[:4].drop_vars("wavelength").assign_coords(band=["red", "nir", "blue", "scl"])
    data = (bands * 10_000).to_dataset("band")
    data["red"].attrs["scale_factor"], data["nir"].attrs["nodata"] = 1e-4, float(data["nir"][0, 0])
    with open_scene(data) as scene:
        assert scene.bands.wavelengths.tolist() == [660, 840, 480]
        first = scene.read_image(scene.grid.window)[0, 0]
    np.testing.assert_allclose(first, array[:3, 0, 0] * [1, np.nan, 10_000], rtol=1e-6)


def test_an_array_that_is_no_single_grid_says_what_to_do(array):
    for data, message in (
        (array.expand_dims(time=2), "such as time"),
        (array[..., [0, 1, 5]], "evenly"),
    ):
        with pytest.raises(BagsightError, match=message), open_scene(data):
            pass


@pytest.mark.parametrize("version", ["1.0", "1.1"])
def test_a_stac_item_gives_its_assets_scale_wavelengths_and_clouds(version, tmp_path):
    truth, item = made.reflectance(3), pystac.Item("a", None, None, datetime(2023, 1, 1), {})
    for name, um, band, step in zip("abc", (0.49, 0.66, 1.6), truth, (1, 1, 2)):
        made.write(tmp_path / f"{name}.tif", (band + 0.1) * 10_000, "uint16", step)
        fields = {
            "eo:bands": [{"center_wavelength": um}],
            "raster:bands": [{"scale": 1e-4, "offset": -0.1}],
        }
        if version == "1.1":
            fields = {
                "bands": [{"eo:center_wavelength": um}],
                "raster:scale": 1e-4,
                "raster:offset": -0.1,
            }
        item.add_asset(name, pystac.Asset(f"./{name}.tif", extra_fields=fields))
    item.add_asset("visual", pystac.Asset("./gone.tif", extra_fields=fields))
    made.write(tmp_path / "classes.tif", np.where(made.CLOUD, 8, 4), "uint8", 2)
    item.add_asset("scl", pystac.Asset("./classes.tif"))
    item.set_self_href(str(tmp_path / "item.json"))
    (tmp_path / "item.json").write_text(json.dumps(item.to_dict()))
    for raster in (item, item.to_dict(), tmp_path / "item.json"):
        with open_scene(raster) as scene:
            values = np.moveaxis(scene.read_image(scene.grid.window), -1, 0)
            assert scene.bands.wavelengths.tolist() == [490, 660, 1600]
        np.testing.assert_allclose(values, np.where(made.CLOUD, np.nan, truth), atol=1e-4)


def test_a_name_that_ends_in_cog_gives_one(planted, tmp_path):
    model = find_targets(
        planted.raster, planted.labels, output_map=tmp_path / "out/m.cog.tif"
    ).model
    with rasterio.open(tmp_path / "out/m.cog.tif") as file:
        assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        np.testing.assert_allclose(file.read(1), detection_map(planted.raster, model), atol=1e-5)
    assert [one.name for one in (tmp_path / "out").iterdir()] == ["m.cog.tif"]


def test_a_result_shows_its_spectrum_bags_and_list(planted):
    found = find_targets(planted.raster, planted.labels)
    page = found._repr_html_()
    assert (page.count("<polyline"), page.count("<td>ok</td>")) == (1, 4)
    assert f"<td>{found.detections['score'][0]:.3g}</td>" in page


def test_the_command_finds_learns_maps_and_says_what_is_wrong(
    planted, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    places = planted.labels.features.set_crs(CRS).centroid.to_crs(4326).get_coordinates()
    places.set_axis(["lon", "lat"], axis=1).to_csv("gps.csv")
    planted.labels.features.set_crs(CRS).to_file("found.gpkg", layer="roads")
    raster = planted.raster.path
    assert (
        main(["find", raster, "gps.csv", "--output", "found.gpkg", "--map", "a.tif", "--top", "8"])
        == 0
    )
    assert len(geopandas.read_file("found.gpkg", layer="found")) == 8
    assert planted.found_in(Path("a.tif"))
    assert main(["learn", raster, "found.gpkg", "-o", "m.json"]) == 1
    assert "Choose a layer of 'found.gpkg' with --layer: roads, found" in capsys.readouterr().err
    assert main(["learn", raster, "gps.csv", "-o", "m.json"]) == 0
    assert main(["map", raster, "m.json", "-o", "b.tif"]) == 0
    np.testing.assert_allclose(read_map("a.tif"), read_map("b.tif"), atol=1e-5)


def test_the_command_classifies(patchwork, tmp_path):
    patchwork.labels.features.set_crs(CRS).to_file(tmp_path / "l.gpkg")
    words = [patchwork.raster.path, tmp_path / "l.gpkg", "--field", patchwork.labels.label_field]
    assert main(["classify", *map(str, words), "-o", str(tmp_path / "c.tif")]) == 0
    classes = patchwork.labels.features[patchwork.labels.label_field].nunique()
    assert len(set(np.unique(read_map(tmp_path / "c.tif"))) - {0}) == classes


def rewritten(planted, path, **changes):
    with rasterio.open(planted.raster.path) as old, rasterio.open(path, "w", **old.meta) as new:
        new.write(old.read())
        for name, value in changes.items():
            setattr(new, name, value)
    return path


@pytest.mark.parametrize("angle", [0, 20])
@pytest.mark.parametrize("rows", [slice(7, None), slice(None, None, -1), slice(9, 10)])
def test_a_slice_of_any_grid_keeps_its_place(planted, tmp_path, angle, rows):
    grid = GRID * Affine.rotation(angle)
    with rioxarray.open_rasterio(rewritten(planted, tmp_path / "a.tif", transform=grid)) as whole:
        first, _, step = rows.indices(whole.sizes["y"])
        with open_scene(whole.isel(y=rows, x=slice(5, None, 2))) as scene:
            found = scene.grid.to_map(np.array([[1.5, 2.5]]))[0]
    assert found == pytest.approx(grid * (7.5, first + 2 * step + 0.5), abs=1e-4)


@pytest.mark.filterwarnings("ignore:.*differ across bands")
@pytest.mark.parametrize("is_applied", [False, True])
def test_each_band_keeps_its_own_scale_and_offset(planted, tmp_path, is_applied):
    scales, bands = 1.0 + np.arange(len(WAVELENGTHS)), [5, 1, 2]
    path = rewritten(planted, tmp_path / "a.tif", scales=[*scales], offsets=[*-scales])
    with rioxarray.open_rasterio(path, mask_and_scale=is_applied) as whole:
        some, right = whole.load().isel(band=bands), (planted.cube * scales - scales)[..., bands]
    if is_applied and "scales" in some.attrs:  # in an older rioxarray
        with pytest.raises(BagsightError, match="does not say whether"), open_scene(some):
            pass
        del some.attrs["scales"], some.attrs["offsets"]
    with open_scene(some) as scene:
        np.testing.assert_allclose(scene.read_image(scene.grid.window), right, atol=1e-4)


def test_an_unknown_crs_or_a_catalogue_is_refused(array):
    catalogue, lost = pystac.Catalog("a", "b"), array.drop_vars("spatial_ref").assign_attrs(crs="x")
    for raster, message in ((catalogue, "must be a path"), (lost, "CRS, 'x', is unknown")):
        with pytest.raises(BagsightError, match=message), open_scene(raster):
            pass


def test_scores_and_class_maps_show_themselves(planted, kinds, tmp_path):
    find_targets(
        planted.raster, planted.labels, LearnOptions("mi-ace"), output_map=tmp_path / "m.tif"
    )
    scored = score_map(tmp_path / "m.tif", planted.labels)
    assert f"NAUC {scored.scoring.nauc:.3f}" in scored._repr_html_()
    classes = classify(kinds.raster, kinds.labels, tmp_path / "c.tif")
    assert all(name in classes._repr_html_() for name in (*classes.model.detectors, "<table"))


def test_the_command_keeps_every_file_of_a_shapefile(planted, tmp_path, capsys):
    planted.labels.features.to_file(tmp_path / "a.shp")
    names = [planted.raster.path, str(tmp_path / "a.shp"), "-o", str(tmp_path / "a.dbf")]
    assert main(["learn", *names]) == 1
    assert "would overwrite an input" in capsys.readouterr().err


def test_the_command_names_a_raster_that_is_given_as_labels(planted, tmp_path, capsys):
    assert main(["learn", planted.raster.path, planted.raster.path, "-o", str(tmp_path / "m")]) == 1
    assert capsys.readouterr().err.endswith("in a supported file format.\n")
