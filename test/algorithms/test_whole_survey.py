"""A whole survey through Processing: classes, flight lines, masks, libraries and waypoints."""

import shlex

import geopandas
import numpy as np
import pandas
import pytest
import shapely
from bagsight.processing_provider.provider import ALGORITHMS
from bagsight.test.reports import Parsed
from bagsight.test.scenes import CRS, GRID, on_map, places, read_map, write_raster
from qgis.core import QgsApplication, QgsProcessingException, QgsProcessingFeedback, QgsRasterLayer
from rasterio.transform import Affine


def saved(features, path):
    features.set_crs(CRS).to_crs(4326).to_file(path)
    return path


def test_classes_lines_masks_names_and_waypoints_in_one_run(run, kinds, tmp_path):
    east = kinds.variant("east.tif", kinds.cube[:, 20:], transform=GRID * Affine.translation(20, 0))
    flags = np.zeros((20, 25, 1), np.uint8)
    flags[1, 7] = 1
    job = {
        "INPUT": kinds.variant("west.tif", kinds.cube[:, :30]).path,
        "MORE_INPUTS": [east.path],
        "BAGS": saved(kinds.labels.features, tmp_path / "bags.gpkg"),
        "LABEL_FIELD": "kind",
        "LIBRARY": kinds.library(),
        "EXCLUDE_AREAS": saved(on_map([shapely.box(43, 17, 48, 22)]), tmp_path / "cloud.gpkg"),
        "EXCLUDE_MASK": write_raster(
            tmp_path / "mask.tif", flags, transform=GRID * Affine.scale(2)
        ).path,
        "TOP_N": 12,
    }
    names = {
        "OUTPUT": "found.shp",
        "OUTPUT_WAYPOINTS": "a.gpx",
        "OUTPUT_BAGS": "b.csv",
        "REPORT": "r.html",
    }
    run("findtargets", **job, **{key: tmp_path / name for key, name in names.items()})
    found = geopandas.read_file(tmp_path / "found.shp")
    del kinds.truth[19, 45], kinds.truth[3, 15]
    assert dict(zip(places(found), found["class"])) == kinds.truth
    assert found["material"].tolist() == found["class"].tolist()
    assert set(found["raster"]) == {"west", "east"}
    assert len(geopandas.read_file(tmp_path / "a.gpx", layer="waypoints")) == 12
    words = shlex.split(Parsed(tmp_path / "r.html").command)
    assert {f"MORE_INPUTS={east.path}", f"EXCLUDE_MASK={job['EXCLUDE_MASK']}"} < set(words)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"OUTPUT": "found.gpx"}, "give the .gpx as OUTPUT_WAYPOINTS"),
        ({"OUTPUT_BAGS": "bags.gpx"}, "a GPX file cannot hold"),
        ({"OUTPUT_WAYPOINTS": "points.txt"}, "must end in .gpx"),
        ({"OUTPUT_WAYPOINTS": "scene.tif"}, "would overwrite an input"),
        ({"MORE_INPUTS": "none.tif"}, "none.tif"),
        ({"EXCLUDE_MASK": "none.tif"}, "none.tif"),
        ({"LIBRARY": "none.csv"}, "none.csv"),
        ({"MORE_INPUTS": "map_2.tif", "OUTPUT_MAP": "map.tif"}, "would overwrite an input"),
    ],
)
def test_a_bad_file_stops_the_run_before_it_learns(run, job, planted, tmp_path, change, message):
    planted.variant("map_2.tif", planted.cube)
    files = {key: tmp_path / name for key, name in ({"OUTPUT": "found.gpkg"} | change).items()}
    with pytest.raises(QgsProcessingException, match=message) as caught:
        run("findtargets", **job | files)
    assert "Learning with" not in str(caught.value)
    assert "Traceback" not in str(caught.value)


def test_the_land_cover_tutorial(run, tmp_path):
    made = {
        "OUTPUT": "scene.tif",
        "OUTPUT_COVER": "cover.gpkg",
        "OUTPUT_COVER_TRUTH": "checks.gpkg",
    }
    made = run("examplescene", **{key: tmp_path / name for key, name in made.items()})
    job = {
        "INPUT": made["OUTPUT"],
        "BAGS": made["OUTPUT_COVER"],
        "TRUTH": made["OUTPUT_COVER_TRUTH"],
    }
    outputs = {"OUTPUT": tmp_path / "classes.tif", "OUTPUT_AREAS": tmp_path / "areas.csv"}
    run("classify", LABEL_FIELD="class", **job, **outputs)
    areas = pandas.read_csv(tmp_path / "areas.csv", index_col="class")
    assert areas.index.tolist() == ["field", "road", "water", "wood", "no class"]
    assert areas["hectares"].sum() == pytest.approx(4)
    assert areas["users"].min() > 0.9
    layer = QgsRasterLayer(str(outputs["OUTPUT"]))
    legend = layer.renderer().classes()
    assert [entry.label for entry in legend[:3]] == ["no class", "field", "road"]


def test_anomalies_are_named_from_a_library(run, kinds, tmp_path):
    job = {"INPUT": kinds.raster.path, "LIBRARY": kinds.library()}
    odd = run("anomalies", INPUT=job["INPUT"], TOP_N=14, OUTPUT=tmp_path / "odd.gpkg")["OUTPUT"]
    named = geopandas.read_file(
        run("identify", DETECTIONS=odd, OUTPUT=tmp_path / "a.gpkg", **job)["OUTPUT"]
    )
    assert dict(zip(places(named), named["material"])) == kinds.truth
    found = run("searchlibrary", SPECTRA="net", TOP_N=6, OUTPUT=tmp_path / "b.gpkg", **job)[
        "OUTPUT"
    ]
    assert set(places(geopandas.read_file(found))) == set(kinds.OTHERS)


def test_a_map_is_scored_by_class_against_labelled_background(run, kinds, tmp_path):
    job = {"INPUT": kinds.raster.path, "LIBRARY": kinds.library(), "OUTPUT": "memory:"}
    scores = run("searchlibrary", OUTPUT_MAP=tmp_path / "map.tif", **job)["OUTPUT_MAP"]
    shapes = [
        *shapely.points([(7.5, 6.5), (12.5, 13.5)]),
        shapely.Point(40, 2),
        shapely.Point(3, 20),
    ]
    truth = saved(
        on_map(shapes, kind=["tarp", "net", "background", "background"]), tmp_path / "t.gpkg"
    )
    job = {
        "INPUT": scores,
        "TRUTH": truth,
        "LABEL_FIELD": "kind",
        "OUTPUT_CLASSES": tmp_path / "c.gpkg",
    }
    assert run("score", **job)["NAUC"] < 0.9
    assert run("score", BACKGROUND="labelled", **job)["NAUC"] == 1
    assert geopandas.read_file(tmp_path / "c.gpkg")["class"].tolist() == ["net", "tarp"]


def test_messages_give_a_features_name(run, job, planted):
    boxes = [*planted.boxes, shapely.box(70, 0, 75, 5)]
    saved(on_map(boxes, Site_Name=[*"abcd", "Far barn"]), job["BAGS"])
    run("learnsignature", feedback := QgsProcessingFeedback(), METHOD="mean", **job)
    assert "off the raster are left out: feature 'Far barn' (5)" in feedback.textLog()


def test_a_mask_is_nodata_in_the_map(run, job, tmp_path):
    cloud = saved(on_map([shapely.box(0, 0, 10, 4)]), tmp_path / "cloud.gpkg")
    model = run("learnsignature", METHOD="mean", **job)["OUTPUT"]
    run(
        "detectionmap",
        INPUT=job["INPUT"],
        MODEL=model,
        EXCLUDE_AREAS=cloud,
        OUTPUT=tmp_path / "a.tif",
    )
    assert (
        np.argwhere(np.isnan(read_map(tmp_path / "a.tif"))).tolist()
        == np.argwhere(np.ones((4, 10))).tolist()
    )


@pytest.mark.parametrize("kind", ALGORITHMS, ids=lambda kind: kind.NAME)
def test_every_tool_has_a_group_and_the_parameters_that_its_inputs_call_for(kind):
    algorithm = QgsApplication.processingRegistry().algorithmById(f"bagsight:{kind.NAME}")
    names = {one.name() for one in algorithm.parameterDefinitions()}
    assert algorithm.group()
    has_raster = "INPUT" in names and algorithm.parameterDefinition("INPUT").type() == "raster"
    assert ({"EXCLUDE_AREAS", "EXCLUDE_MASK"} <= names) == has_raster
    learns = {"BAGS", "SEED"} <= names
    assert ({"MORE_INPUTS", "NOT_DATES"} <= names) == (learns or kind.NAME == "classmap")
    assert ("OUTPUT_WAYPOINTS" in names) == ("TOP_N" in names)
