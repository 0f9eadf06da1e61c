"""Samples of class maps and of maps of scores, and the estimates that their answers give."""

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from bagsight import BagsightError, MaskedCube, detection_map
from bagsight.core.workflows.sample import draw_sample, estimate
from bagsight.test.reports import Parsed
from bagsight.test.scenes import CRS, GRID, on_map, write_raster
from rasterio.transform import from_origin
from scipy.ndimage import gaussian_filter

PIXEL_HA = 4e-4
NAMES = np.array(["no class", "Forêt", "open water", "crop"])
MAPPED = np.repeat([1, 2, 3, 0, 255], [60, 1, 29, 5, 5])[:, None] * np.ones(100, int)
TRUE = np.where((MAPPED == 1) & (np.arange(100) < 20), 3, MAPPED)


def write_classes(path, values=MAPPED, names=NAMES[1:], **profile):
    write_raster(path, values[..., None].astype("u1"), **{"nodata": 255} | profile)
    with rasterio.open(path, "r+") as file:
        file.update_tags(1, **{f"CLASS_{k}": name for k, name in enumerate(names, 1)})
    return path


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    return write_classes(tmp_path_factory.mktemp("classes") / "classes.tif")


@pytest.fixture(scope="module")
def drawn(classes):
    return draw_sample(classes, 120).points


@pytest.fixture
def checked(drawn):
    return drawn.assign(answer=NAMES[TRUE[drawn["row"], drawn["column"]]].astype(object))


def true_hectares(raster, sample, **options):
    return estimate(raster, sample, **options).table.set_index("class")["true_ha"].to_dict()


def test_a_sample_is_stratified_weighted_shuffled_and_seeded(classes, drawn):
    columns, rows = np.floor(~GRID * (drawn.geometry.x, drawn.geometry.y)).astype(int)
    assert drawn["stratum"].tolist() == NAMES[MAPPED[rows, columns]].tolist()
    assert (len(drawn), drawn.crs, drawn["answer"].notna().sum()) == (120, CRS, 0)
    assert not drawn.geometry.duplicated().any()
    strata = drawn.groupby("stratum")["weight"]
    assert strata.size()["open water"] == 15
    assert strata.sum()[NAMES].tolist() == pytest.approx(np.bincount(MAPPED.flat)[:4] * PIXEL_HA)
    assert drawn["stratum"][:8].value_counts().tolist() == [2, 2, 2, 2]
    assert drawn.equals(draw_sample(classes, 120).points)
    assert not drawn.equals(draw_sample(classes, 120, seed=1).points)


def test_the_answers_give_the_true_areas_and_a_report(classes, checked, tmp_path):
    found = estimate(classes, checked, class_name=" CROP", report=tmp_path / "report.html")
    truth = np.bincount(TRUE.flat)[[1, 2, 3, 0]] * PIXEL_HA
    assert ((found.table["low_ha"] <= truth) & (truth <= found.table["high_ha"])).all()
    crop = checked["weight"][checked["answer"] == "crop"].sum()
    assert found.figures["hectares"] == pytest.approx(crop)
    assert found.figures["hectares_low"] > found.table["hectares"][2]
    assert found.figures["accuracy_low"] < 1 - 1200 / 9500 < found.figures["accuracy_high"]
    assert Parsed(tmp_path / "report.html").within("p")[1].startswith(f"crop: {crop:.3g} ha (")


def test_a_pixel_is_drawn_by_its_area_over_many_tiles(tmp_path):
    world = {"crs": "EPSG:4326", "transform": from_origin(0, 90, 0.05, 0.05)}
    path = write_classes(tmp_path / "north.tif", np.ones((1800, 4)), **world)
    points = draw_sample(path, 400).points
    assert np.mean(points.geometry.y < 30) == pytest.approx(0.5, abs=0.06)  # of a third of the rows


@pytest.mark.parametrize(
    "typed",
    [
        ["None", " FORET ", "Open_Water", "Crop."],
        [0, 1, 2, 3],
        ["0", "1.0", "2,0", "3 - crop"],
    ],
)
def test_answers_count_however_they_are_typed(classes, checked, typed):
    sloppy = checked.assign(answer=checked["answer"].map(dict(zip(NAMES, typed))))
    sloppy = sloppy.rename(columns={"answer": "Answer "})
    assert true_hectares(classes, sloppy) == true_hectares(classes, checked)


@pytest.mark.parametrize("name", ["sample.gpkg", "sample.shp", "sample.csv", "degrees.csv"])
def test_a_sample_may_come_back_in_any_format_and_crs(classes, checked, tmp_path, name):
    path, elsewhere = tmp_path / name, checked.to_crs(4326)[::-1]
    if name == "sample.csv":
        table = checked.drop(columns="geometry").round(2)
        table.to_csv(path, sep=";", decimal=",", index=False, encoding="cp1252")
    elif name == "degrees.csv":
        checked.to_crs(3857).drop(columns=["x", "y"]).to_csv(path)
    else:
        elsewhere.to_file(path)
    assert true_hectares(classes, path) == true_hectares(classes, checked)


@pytest.mark.parametrize(
    ("word", "cause"),
    [("forrêt", "is like 'Forêt'"), ("7", "number of no class"), ("yes", "does not say what")],
)
def test_a_slip_is_named_with_its_point(classes, checked, word, cause):
    checked.loc[4, "answer"] = word
    with pytest.raises(BagsightError, match=f"at point 5, .*{cause}"):
        estimate(classes, checked)


def test_a_class_that_the_map_lacks_gets_its_area(classes, checked, log):
    checked.loc[[20, 30], "answer"] = ["Wet land", "wetland"]
    areas = true_hectares(classes, checked)
    assert areas["wet land"] == pytest.approx(checked["weight"][[20, 30]].sum())
    assert log.warned("no class of the map")


def test_a_half_finished_sample_is_a_smaller_one(classes, checked, log):
    first = estimate(classes, checked[:100]).table
    checked.loc[100:, "answer"] = [None, "", " Unsure", "crop?"] * 5
    assert estimate(classes, checked).table.equals(first)
    assert not log.warned("biased")
    estimate(classes, checked.drop(range(10, 40)))
    assert log.warned("Of the first 100 points, 30 are")


def test_a_stratum_with_no_answer_may_be_anything(classes, checked, log):
    table = estimate(classes, checked[checked["stratum"] != "crop"]).table.set_index("class")
    assert table["high_ha"]["open water"] > 2900 * PIXEL_HA > table["low_ha"]["crop"]
    assert log.warned("under two answers, so the intervals allow for anything there: crop")


def test_answering_only_the_errors_is_refused(classes, checked):
    with pytest.raises(BagsightError, match="none of the others says that the map is right"):
        estimate(classes, checked[checked["answer"] != checked["stratum"]])


def test_moved_added_and_copied_points_do_not_count(classes, checked, log):
    expected = true_hectares(classes, checked.drop(index=9))
    checked.loc[9, "geometry"] = shapely.Point(GRID * (checked["column"][9], 99))
    added = on_map([shapely.Point(5, 5)], answer=["crop"]).set_crs(CRS)
    assert true_hectares(classes, pd.concat([checked, added, checked[:5]])) == expected
    assert log.warned("moved from where they were drawn are left out: 10.")
    assert log.warned("added by hand")
    with pytest.raises(BagsightError, match="twice, with different answers: 1"):
        estimate(classes, pd.concat([checked, checked[:1].assign(answer="wetland")]))


def test_a_sample_of_another_map_is_refused(classes, checked, tmp_path):
    with pytest.raises(BagsightError, match="has other values at"):
        estimate(write_classes(tmp_path / "other.tif", TRUE), checked)
    free = np.setdiff1d(range(100), checked["column"])[0]
    cloud = on_map([shapely.box(free, 0, free + 1, 9)])
    with pytest.raises(BagsightError, match="same band and exclusions"):
        estimate(MaskedCube(classes, cloud, holds_spectra=False), checked)


def test_random_points_from_another_tool_serve(classes, checked):
    plain = checked[["answer", "geometry"]].rename(columns={"answer": "truth"})
    with pytest.raises(BagsightError, match="ANSWER_FIELD"):
        estimate(classes, plain)
    assert true_hectares(classes, plain, answer_field="truth") == true_hectares(classes, checked)


@pytest.mark.parametrize(
    "legend",
    [
        "<CategoryNames><Category/><Category>reed</Category><Category>mud</Category></CategoryNames>",
        '<Metadata><MDI key="flag_values">{2,1}</MDI><MDI key="flag_meanings">mud reed</MDI>'
        "</Metadata>",
        '<GDALRasterAttributeTable><FieldDefn index="0"><Name>Value</Name><Type>0</Type>'
        '<Usage>5</Usage></FieldDefn><FieldDefn index="1"><Name>Cover</Name><Type>2</Type>'
        '<Usage>0</Usage></FieldDefn><Row index="0"><F>2</F><F>mud</F></Row>'
        '<Row index="1"><F>1</F><F>reed</F></Row></GDALRasterAttributeTable>',
    ],
    ids=["categories", "flags", "table"],
)
def test_the_names_of_other_tools_are_read(tmp_path, legend):
    path = write_classes(tmp_path / "map.tif", np.array([[1, 2, 2, 9]]), names=())
    sidecar = f'<PAMDataset><PAMRasterBand band="1">{legend}</PAMRasterBand></PAMDataset>'
    (tmp_path / "map.tif.aux.xml").write_text(sidecar)
    assert sorted(draw_sample(path).points["stratum"]) == ["9", "mud", "mud", "reed"]


def test_bare_codes_and_masks_are_classes_and_many_numbers_are_asked_about():
    codes = np.array([[[-5, 311, 311, 0]]])
    points = draw_sample(codes).points
    table = estimate(codes, points.assign(answer=points["value"].replace(0, 512))).table
    assert table["class"].tolist() == ["-5", "0", "311", "512", "no class"]
    assert table["high_ha"].tolist() == pytest.approx([1e-4, 0, 2e-4, 1e-4, 0])
    mask = np.array([[[0, 1, 1, 0]]])
    points = draw_sample(mask).points.assign(answer=["Yes", "no", "TRUE", "y"])
    assert estimate(mask, points).figures["hectares"] == pytest.approx(3e-4)
    percent = np.random.default_rng(0).integers(0, 101, (1, 30, 30))
    with pytest.raises(BagsightError, match="classes or scores"):
        draw_sample(percent)
    assert "score" in draw_sample(percent, 10, kind="scores").points


def test_an_empty_map_and_too_small_a_sample_are_refused(classes):
    with pytest.raises(BagsightError, match="nothing but nodata"):
        draw_sample(np.full((1, 5, 5), np.nan))
    with pytest.raises(BagsightError, match="no peak"):
        draw_sample(np.full((1, 5, 5), 0.5))
    with pytest.raises(BagsightError, match="at least 8 points"):
        draw_sample(classes, 7)


def test_a_map_of_percent_cover_is_not_taken_for_scores(tmp_path):
    path = write_raster(tmp_path / "cover.tif", np.linspace(0, 100, 36).reshape(6, 6, 1)).path
    with rasterio.open(path, "r+") as file:
        file.descriptions = ["percent cover"]
    with pytest.raises(BagsightError, match="nothing to count"):
        draw_sample(path)


@pytest.fixture(scope="module")
def flock():
    """A map with 40 targets from faint to bright. One has two peaks, and two share one."""
    rng = np.random.default_rng(0)
    places = 10 + 15 * np.argwhere(np.ones((8, 8)))[rng.permutation(64)[:39]]
    spikes = np.zeros((130, 130))
    spikes[tuple(places[1:].T)] = np.geomspace(60, 2.5, 38)
    spikes[places[0, 0], places[0, 1] + np.array([-3, 3])] = 50
    scores = gaussian_filter(spikes + rng.normal(0, 0.5, spikes.shape), 0.7)[None]
    rows, columns = np.r_[places, places[1:2] + 1].T
    return scores, shapely.points(columns + 0.4, -rows - 0.3)


def counted(sample, targets):
    held = shapely.contains(sample.cells.geometry.to_numpy()[:, None], targets)
    return sample.points.assign(answer=held.sum(axis=1))


def test_each_target_counts_once_and_below_the_cut_too(flock, tmp_path):
    scores, targets = flock
    sample = draw_sample(scores, 80, depth=80)
    assert sample.cells.area.sum() == pytest.approx(sample.cells.union_all().area)
    found = estimate(scores, counted(sample, targets), report=tmp_path / "report.html")
    assert found.figures == {"count": 40, "count_low": 40, "count_high": 40}
    assert found.table["found"][1:-1].sum() > 0
    assert Parsed(tmp_path / "report.html").within("p")[1] == "40 targets"


def test_a_count_from_a_sample_holds_the_truth_in_any_words(flock, log):
    scores, targets = flock
    checked = counted(draw_sample(scores, 60), targets)
    figures = estimate(scores, checked).figures
    assert 30 < figures["count_low"] <= 40 <= figures["count_high"] < 60
    assert figures["count"] == round(checked["weight"] @ checked["answer"])
    for no, yes in (("No ", "YES"), ("n", "y"), (False, True), ("rejected", "Confirmed")):
        words = checked["answer"].map({0: no, 1: yes, 2: "2.0"})
        assert estimate(scores, checked.assign(answer=words)).figures == figures
    with pytest.raises(BagsightError, match="'yse', at point 1, is no number"):
        estimate(scores, checked.assign(answer=["yse", *checked["answer"][1:]]))
    with pytest.raises(BagsightError, match="none of the others says no or 0"):
        estimate(scores, checked[checked["answer"] > 0][1::2])
    with pytest.raises(BagsightError, match="not of the map"):
        estimate(scores[:, ::-1], checked)

    lowest = checked["stratum"] == checked["stratum"][checked["score"].idxmin()]
    rest = estimate(scores, checked[~lowest]).figures
    assert rest["count_high"] >= rest["count"] + round(checked["weight"][lowest].sum())
    assert log.warned("under two answers")


def test_too_shallow_a_sample_is_warned_of(flock, log):
    scores, targets = flock
    estimate(scores, counted(draw_sample(scores, 20, depth=25), targets))
    assert log.warned("Take the count as a lower bound")


def test_a_learned_map_is_counted(planted, model, tmp_path):
    detection_map(planted.raster, model, tmp_path / "map.tif")
    rows, columns = np.array(planted.LABELLED + planted.HIDDEN).T + 0.5
    targets = geopandas.points_from_xy(*GRID * (columns, rows)).to_numpy()
    checked = counted(draw_sample(tmp_path / "map.tif", 30), targets)
    figures = estimate(tmp_path / "map.tif", checked).figures
    assert (figures["count"], figures["count_low"]) == (8, 8)
    assert figures["count_high"] < 16
