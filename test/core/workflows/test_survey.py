"""Several rasters in one run, and pixels that are excluded from any."""

import pickle
from dataclasses import replace

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from bagsight import (
    ArrayCube,
    BagsightError,
    Labels,
    LearnOptions,
    Limit,
    MaskedCube,
    detection_map,
    extract_detections,
    find_targets,
    learn_signature,
)
from bagsight.core.io.raster import masked
from bagsight.core.transfer import Survey
from bagsight.core.workflows.inputs import open_scenes
from bagsight.test.reports import Parsed
from bagsight.test.scenes import CRS, GRID, WAVELENGTHS, on_map, places, read_map, write_raster
from hypothesis import given
from hypothesis import strategies as st
from rasterio import warp
from rasterio.transform import Affine
from rasterio.windows import Window

MI_ACE = LearnOptions("mi-ace")
# The next UTM zone's coordinates, turned by the meridians' convergence.
OTHER_CRS = "EPSG:32634"


def east_line(planted, kind):
    """Return columns 20 on, which overlap the west line's up to 30, changed in some way."""
    cube, wavelengths, profile = planted.cube[:, 20:], WAVELENGTHS, {}
    grid = GRID * Affine.translation(20, 0)
    if kind == "other units and bands":
        cube, wavelengths = 10_000 * cube[..., :0:-1], WAVELENGTHS[:0:-1]
    elif kind == "out of register":
        grid *= Affine.translation(1.4, 0)
    elif kind == "other CRS":
        x, y = np.array(warp.transform(CRS, OTHER_CRS, *(grid * np.array([[0, 1, 0], [0, 0, 1]]))))
        grid = Affine(x[1] - x[0], x[2] - x[0], x[0], y[1] - y[0], y[2] - y[0], y[0])
        profile = {"crs": OTHER_CRS}
    return planted.variant("east.tif", cube, wavelengths, transform=grid, **profile)


@pytest.mark.parametrize("kind", ["same", "other units and bands", "out of register", "other CRS"])
def test_two_flight_lines_give_one_model_and_one_list(planted, tmp_path, kind, log):
    west, tables = planted.variant("west.tif", planted.cube[:, :30]), []
    outputs = {"output_map": tmp_path / "map.tif", "report": tmp_path / "report.html"}
    more = {"more_rasters": [east_line(planted, kind)], "write_bags": tables.append}
    found = find_targets(
        west, planted.labels, None, Limit(12), **more, **outputs, progress=log.progress
    )
    best, truth = np.array(places(found.detections)), np.array(planted.LABELLED + planted.HIDDEN)
    gaps = np.abs(best[:, None] - truth).max(axis=-1)
    assert sorted(gaps[:8].argmin(axis=1)) == [*range(8)]
    assert gaps[:8].min(axis=1).max() <= (kind == "out of register")
    assert gaps[8:].min() > 1
    assert set(found.detections["raster"][best[:, 1] > 31]) == {"east"}
    assert tables[0]["flag"].tolist() == ["ok"] * 4
    peaks = places(tables[0].rename(columns={"peak_x": "x", "peak_y": "y"}))
    assert np.abs(np.array(peaks) - planted.LABELLED).max() <= (kind == "out of register")
    assert (
        read_map(tmp_path / "map.tif").shape == read_map(tmp_path / "map_2.tif").shape == (40, 30)
    )
    assert "east" in Parsed(tmp_path / "report.html").within("td")
    assert not log.warned("off the raster")


def test_a_coarser_sensor_sets_the_bands_of_all(planted):
    pairs = planted.cube[:, 20:, :20].reshape(40, 30, 10, 2).mean(axis=-1)
    grid, centres = GRID * Affine.translation(20, 0), WAVELENGTHS[:20].reshape(10, 2).mean(axis=-1)
    east = ArrayCube(np.moveaxis(pairs, -1, 0), grid, CRS, centres, 200)
    west = planted.variant("west.tif", planted.cube[:, :30])
    found = find_targets(west, planted.labels, None, Limit(8), more_rasters=[east])
    assert len(found.model.bands) <= 10
    assert set(places(found.detections)) == {*planted.LABELLED, *planted.HIDDEN}


def test_labels_on_a_line_that_was_not_given_are_said_to_be(planted, log):
    west = planted.variant("west.tif", planted.cube[:, :30])
    learn_signature(west, planted.labels, MI_ACE, more_rasters=[west], progress=log.progress)
    assert log.warned("off the raster are left out: feature 1, 3. If they lie on another flight")


def test_a_tile_under_cloud_is_left_out_and_an_overlap_counts_once(planted, log):
    west, east = planted.variant("west.tif", planted.cube[:, :30]), east_line(planted, "same")
    more = [MaskedCube(planted.raster, mask=np.ones((40, 50))), east]
    find_targets(west, planted.labels, MI_ACE, more_rasters=more, progress=log.progress)
    assert log.warned("scene.tif' is all nodata or excluded, so it is left out")
    assert log.said("on these 0.8 ha")


@pytest.mark.parametrize(("gain", "first_of_east"), [(1, 30), (1, 12), (0.8, 12)])
def test_only_shared_ground_tells_a_change_of_light(patchwork, gain, first_of_east):
    """Both lines fill the same frame, with nodata, but each has more of another cover."""
    patchwork.cube[:, 35:] = patchwork.cube[:, 35:] / 3 + patchwork.cube[0, 0] / 2
    west, east = patchwork.cube.copy(), gain * patchwork.cube + 0.1 * (1 - gain)
    west[:, 30:] = east[:, :first_of_east] = np.nan
    west, east = (ArrayCube(np.moveaxis(one, -1, 0), GRID, CRS) for one in (west, east))
    with open_scenes(west, [east]) as scenes:
        read = Survey.join(scenes, "").scenes[1].read_image(Window(40, 0, 20, 60))
    assert read == pytest.approx(patchwork.cube[:, 40:], abs=1e-6)


def test_a_raster_that_cannot_join_is_named(planted, tmp_path):
    other = write_raster(tmp_path / "rgb.tif", planted.cube[..., :3])
    with pytest.raises(BagsightError, match=r"rgb.tif.*does not fit"):
        learn_signature(planted.raster, planted.labels, more_rasters=[other])
    with pytest.raises(BagsightError, match="not both placed on a map"):
        learn_signature(
            planted.raster, planted.labels, more_rasters=[np.moveaxis(planted.cube, -1, 0)]
        )


CLOUD = np.s_[10:22, 16:28]  # over one hidden target


def exclusions(kind):
    flags = np.zeros((40, 50))
    flags[CLOUD] = -3
    if kind == "areas":
        return {"areas": on_map([shapely.box(16, 10, 28, 22)]).set_crs(CRS).to_crs(4326)}
    masks = {
        "bare array": flags,
        "coarser": ArrayCube(flags[::2, ::2], GRID * Affine.scale(2), CRS),
        "finer": ArrayCube(np.kron(flags, [[0, 0], [0, 1]]), GRID * Affine.scale(0.5), CRS),
        "a part, with nodata": ArrayCube(
            np.where(flags, 1, np.nan)[8:30, 12:], GRID * Affine.translation(12, 8), CRS
        ),
    }
    return {"mask": masks[kind]}


@pytest.mark.parametrize("kind", ["areas", "bare array", "coarser", "finer", "a part, with nodata"])
def test_what_is_excluded_counts_exactly_as_nodata(planted, tmp_path, kind):
    cloudy, blank = planted.cube.copy(), planted.cube.copy()
    cloudy[CLOUD], blank[CLOUD] = 0.9 + planted.cube[CLOUD], np.nan
    with MaskedCube(planted.variant("cloudy.tif", cloudy), **exclusions(kind)) as cube:
        find_targets(cube, planted.labels, MI_ACE, output_map=tmp_path / "a.tif")
    raster = planted.variant("blank.tif", blank)
    find_targets(raster, planted.labels, MI_ACE, output_map=tmp_path / "b.tif")
    np.testing.assert_array_equal(read_map(tmp_path / "a.tif"), read_map(tmp_path / "b.tif"))


def test_a_mask_in_degrees_is_warped_tile_by_tile():
    """The raster is so placed that four tiles meet in the cloud."""
    top, left = masked.TILE_SIDE - 16, masked.TILE_SIDE - 22
    values = np.broadcast_to(1.0, (1, top + 40, left + 50))
    raster = ArrayCube(values, GRID * Affine.translation(-left, -top), CRS)
    cloud = exclusions("areas")["areas"]
    west, south, east, north = cloud.total_bounds
    grid = rasterio.transform.from_bounds(west, south, east, north, 60, 60)
    cube = MaskedCube(raster, mask=ArrayCube(np.ones((60, 60)), grid, "EPSG:4326"))
    hidden = ~cube.read(Window(left, top, 50, 40))[1]
    assert hidden[CLOUD].all()
    assert cube.excluded == hidden[9:23, 15:29].sum()


@given(st.integers(0, 36), st.integers(1, 14), st.integers(0, 99))
def test_any_window_has_its_own_part_of_the_mask(left, width, seed):
    flags = np.random.default_rng(seed).random((5, 50)) < 0.5
    cube = pickle.loads(pickle.dumps(MaskedCube(np.ones((2, 5, 50)), mask=flags)))
    assert np.array_equal(cube.read(Window(left, 1, width, 3))[1], ~flags[1:4, left : left + width])


def test_a_mask_on_a_cluster_and_on_a_map(planted, tmp_path, client):
    model, path = learn_signature(planted.raster, planted.labels), tmp_path / "map.tif"
    with MaskedCube(planted.raster, **exclusions("areas")) as cube:
        assert detection_map(cube, model, path, client=client, block_pixels=500)
        assert not detection_map(cube, model, path, client=client, block_pixels=500)
    assert np.isnan(read_map(path)).sum() == 144
    assert detection_map(planted.raster, model, path, client=client)
    with MaskedCube(path, holds_spectra=False, **exclusions("areas")) as scores:
        assert planted.HIDDEN[0] not in places(extract_detections(scores, Limit(8)))


def test_masks_that_must_be_mistakes(planted, log):
    with pytest.raises(BagsightError, match="what is excluded"):
        learn_signature(MaskedCube(planted.raster, mask=np.ones((40, 50))), planted.labels)
    assert log.warned("Every pixel of")
    with pytest.raises(BagsightError, match="differ in size"):
        MaskedCube(planted.raster, mask=np.ones((4, 5)))
    MaskedCube(planted.raster, on_map([shapely.box(90, 90, 99, 99)])).close()
    assert log.warned("No pixel of")
    with pytest.raises(BagsightError, match="on pixels that are excluded"):
        learn_signature(MaskedCube(planted.raster, planted.labels.features), planted.labels)


@pytest.mark.parametrize("suffix", ["gpx", "KML", "csv"])
def test_waypoints_are_read_back_by_gdal(kinds, tmp_path, suffix):
    labels = Labels(kinds.labels.features.replace({"kind": {"net": "=Netz <grün> & Co"}}), "kind")
    path = tmp_path / f"points.{suffix}"
    found = find_targets(kinds.raster, labels, MI_ACE, Limit(14), output_waypoints=path).detections
    if suffix == "csv":
        table = pd.read_csv(path)
        names, degrees = table["name"].str.lstrip("'"), table[["lon", "lat"]]
        assert not table["name"].str.startswith("=").any()
    else:
        table = geopandas.read_file(path, layer=0).rename(columns=str.lower)
        names, degrees = table["name"], table.get_coordinates()
    assert names.tolist() == [f"{c} {r:02}" for c, r in zip(found["class"], found["rank"])]
    assert degrees.to_numpy() == pytest.approx(found[["lon", "lat"]].to_numpy(), abs=1e-7)


def test_waypoints_leave_out_what_is_rejected_and_may_be_none(planted, tmp_path):
    first, path = find_targets(planted.raster, planted.labels, MI_ACE, Limit(9)), tmp_path / "a.csv"
    labels = replace(planted.labels, reviewed=first.detections[8:].assign(review="rejected"))
    find_targets(planted.raster, labels, MI_ACE, Limit(8), output_waypoints=path)
    assert pd.read_csv(path)["name"].tolist() == [f"target {rank}" for rank in range(1, 9)]
    find_targets(planted.raster, labels, MI_ACE, Limit(threshold=2), output_waypoints=path)
    assert pd.read_csv(path).empty


def test_waypoints_that_cannot_be_written_stop_the_run_at_once(planted, tmp_path, log):
    with pytest.raises(BagsightError, match=r"must end in \.gpx"):
        find_targets(
            planted.raster,
            planted.labels,
            output_waypoints=tmp_path / "a.shp",
            progress=log.progress,
        )
    with pytest.raises(BagsightError, match="not placed on the Earth"):
        extract_detections(planted.cube[..., 0], output_waypoints=tmp_path / "a.gpx")
    assert not log.said("Learning")
