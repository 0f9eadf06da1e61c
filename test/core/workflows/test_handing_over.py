"""What a job hands over: which entries, within which area, and by a saved model."""

from dataclasses import replace

import geopandas
import numpy as np
import pandas
import pytest
import shapely
from bagsight import (
    BagsightError,
    Labels,
    Limit,
    class_map,
    classify,
    detection_map,
    extract_detections,
    find_targets,
    target_list,
)
from bagsight.core.command import main
from bagsight.core.data.bands import Bands
from bagsight.test.scenes import CRS, GRID, SPECTRA, WAVELENGTHS, on_map, places, read_map


def round_pixel(row, column, reach=0):
    return shapely.box(column - reach, row - reach, column + reach + 1, row + reach + 1)


def with_verdict(planted, review, place):
    return Labels(planted.labels.features, reviewed=on_map([round_pixel(*place)], review=[review]))


def test_confirmed_only_is_the_targets_in_the_bags_and_those_with_a_yes(planted):
    labels = with_verdict(planted, "confirmed", planted.HIDDEN[0])
    found = find_targets(planted.raster, labels, limit=Limit(keep="confirmed")).detections
    assert sorted(places(found)) == sorted([*planted.LABELLED, planted.HIDDEN[0]])
    assert set(found["review"]) == {"confirmed"}
    assert found.attrs["new_targets"] == pytest.approx(3, abs=1)


@pytest.mark.parametrize("suffix", ["gpx", "kml", "csv"])
def test_waypoints_carry_their_status(planted, tmp_path, suffix):
    path = tmp_path / f"points.{suffix}"
    find_targets(planted.raster, planted.labels, limit=Limit(keep="likely"), output_waypoints=path)
    wanted = ["confirmed"] * 4 + ["likely"] * 4
    if suffix == "csv":
        assert [*pandas.read_csv(path)["status"]] == wanted
    elif suffix == "kml":
        notes = geopandas.read_file(path).rename(columns=str.lower)["description"]
        assert [note.split(",")[0] for note in notes] == wanted
    else:
        points = geopandas.read_file(path, layer="waypoints")
        assert [*points["cmt"]] == wanted
        assert [*points["sym"]] == ["Flag, Green"] * 4 + ["Flag, Blue"] * 4


def test_a_bag_that_looks_empty_is_not_confirmed(planted):
    empty = on_map([round_pixel(20, 3, 2)])
    labels = Labels(pandas.concat([planted.labels.features, empty], ignore_index=True))
    found = find_targets(planted.raster, labels, limit=Limit(keep="confirmed"))
    assert [*found.bags["flag"]] == ["ok"] * 4 + ["looks empty"]
    assert sorted(places(found.detections)) == sorted(planted.LABELLED)


def test_a_bag_stands_for_one_target_and_a_negative_bag_for_none(planted, model):
    two = shapely.union_all([round_pixel(*one, 1) for one in planted.HIDDEN[:2]])
    known = on_map([two, round_pixel(*planted.HIDDEN[2], 1), round_pixel(20, 3)], label=[1, 0, 1])
    found = target_list(planted.raster, model, Limit(keep="likely"), labels=Labels(known, "label"))
    status = dict(zip(places(found), found["review"].fillna("")))
    assert sorted(status[one] for one in planted.HIDDEN[:2]) == ["", "confirmed"]
    assert planted.HIDDEN[2] not in status
    assert status[20, 3] == "confirmed"  # on the user's word, though the map shows nothing


def test_what_to_keep_is_a_limit_like_the_others():
    with pytest.raises(BagsightError, match="only one limit"):
        Limit(top_n=3, keep="likely")
    with pytest.raises(BagsightError, match="Unknown"):
        Limit(keep="all")


def test_a_mask_limits_the_search_and_not_the_learning(planted):
    mask = on_map([round_pixel(*planted.HIDDEN[1], 6)])
    whole = find_targets(planted.raster, planted.labels)
    part = find_targets(planted.raster, planted.labels, mask=mask, limit=Limit(top_n=3))
    np.testing.assert_array_equal(part.model.spectrum, whole.model.spectrum)
    assert places(part.detections)[0] == planted.HIDDEN[1]
    assert part.detections.within(mask.geometry[0].buffer(1e-6)).all()
    with pytest.raises(BagsightError, match="miss the raster"):
        find_targets(planted.raster, planted.labels, mask=on_map([round_pixel(-50, -50)]))


@pytest.mark.parametrize("by_model", [False, True])
def test_a_mask_changes_no_confidence_and_counts_only_what_it_holds(planted, tmp_path, by_model):
    south = on_map([round_pixel(*planted.HIDDEN[2], 0.5)], review=["confirmed"])
    labels, limit = replace(planted.labels, reviewed=south), Limit(keep="likely")
    model = find_targets(planted.raster, labels).model

    def listed(mask):
        given = {"mask": mask, "limit": limit, "output_map": tmp_path / "map.tif"}
        if by_model:
            return target_list(planted.raster, model, labels=labels, **given)
        return find_targets(planted.raster, labels, **given).detections

    whole, north = listed(None), listed(on_map([shapely.box(0, 0, 50, 24)]))
    wanted = {at: one for at, one in zip(places(whole), whole["confidence"]) if at[0] < 24}
    assert dict(zip(places(north), north["confidence"])) == wanted
    assert len(wanted) == 5
    assert north.attrs["new_targets"] == pytest.approx(3, abs=0.7)
    assert np.isnan(read_map(tmp_path / "map.tif")[24:]).all()


def test_a_library_names_a_list_that_has_a_rejected_detection(planted, tmp_path):
    library = tmp_path / "library.csv"
    rows = zip(WAVELENGTHS, SPECTRA[0])
    library.write_text("wavelength,tarp\n" + "".join(f"{nm},{value}\n" for nm, value in rows))
    rejected = on_map([round_pixel(12, 30, 0.5)], review=["rejected"])
    labels, report = replace(planted.labels, reviewed=rejected), tmp_path / "report.html"
    found = find_targets(planted.raster, labels, library=library, report=report).detections
    assert [*found["material"].isna()] == [False] * (len(found) - 1) + [True]


def test_a_mask_limits_a_class_map_and_its_areas(patchwork, tmp_path):
    mask, paths = on_map([shapely.box(0, 0, 20, 10)]), [tmp_path / f"{k}.tif" for k in range(3)]
    whole = classify(patchwork.raster, patchwork.labels, paths[0])
    parts = (
        classify(patchwork.raster, patchwork.labels, paths[1], mask=mask),
        class_map(patchwork.raster, whole.model, paths[2], mask=mask),
    )
    for part, path in zip(parts, paths[1:]):
        assert part.areas["hectares"].sum() == pytest.approx(200 * GRID.a**2 / 1e4, rel=0.01)
        np.testing.assert_array_equal(
            read_map(path)[..., :10, :20], read_map(paths[0])[..., :10, :20]
        )


def test_a_target_list_is_that_of_the_models_map(planted, model, tmp_path):
    detection_map(planted.raster, model, tmp_path / "map.tif")
    found = target_list(planted.raster, model, report=tmp_path / "report.html")
    assert found.equals(extract_detections(tmp_path / "map.tif"))
    assert sorted(places(found)) == sorted([*planted.LABELLED, *planted.HIDDEN])
    assert "4 at your labels, 4 more likely" in (tmp_path / "report.html").read_text("utf-8")


def test_a_model_of_land_cover_is_sent_to_its_own_tool(patchwork, tmp_path):
    learned = classify(patchwork.raster, patchwork.labels, tmp_path / "map.tif").model
    with pytest.raises(BagsightError, match="bagsight:classmap"):
        target_list(patchwork.raster, learned)


def test_the_command_lists_by_a_model_within_a_mask(planted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    find_targets(planted.raster, planted.labels, output_model="model.json")
    on_map([shapely.box(0, 0, 48, 20)]).set_crs(CRS).to_file("north.gpkg")
    words = ["list", planted.raster.path, "model.json", "-o", "found.gpkg", "--keep", "likely"]
    assert main([*words, "--mask", "north.gpkg"]) == 0
    north = [one for one in (*planted.LABELLED, *planted.HIDDEN) if one[0] < 20]
    assert sorted(places(geopandas.read_file("found.gpkg"))) == sorted(north)


@pytest.mark.parametrize(
    ("bands", "wanted"),
    [
        (Bands.at(np.array([480.0, 560, 655, 865, 1610, 2200])), [[2, 1, 0], [3, 2, 1], [5, 3, 2]]),
        (Bands.at(np.array([560.0, 660, 735, 790])), [[3, 1, 0]]),
        (Bands(4, np.arange(1, 5)), [[0, 1, 2], [3, 0, 1]]),
        (Bands(9, np.arange(1, 10)), []),
    ],
)
def test_only_the_pictures_that_the_bands_allow_are_offered(bands, wanted):
    assert [three.tolist() for three in bands.composites.values()] == wanted
