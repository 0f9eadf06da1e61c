"""A run onto outputs that are there already."""

import os
from pathlib import Path

import geopandas
import pytest
from qgis.core import QgsFeatureRequest, QgsProcessingException, QgsRasterLayer, QgsVectorLayer


@pytest.fixture
def outputs(run, job, tmp_path):
    outputs = job | {
        "OUTPUT": str(tmp_path / "found.gpkg"),
        "OUTPUT_MAP": str(tmp_path / "map.tif"),
    }
    run("findtargets", TOP_N=3, METHOD="mean", **outputs)
    return outputs


@pytest.fixture
def as_on_windows(monkeypatch):
    """No file that this process has open can be replaced or moved."""
    replace = os.replace

    def guarded(source, target):
        held = {os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()}
        if held & {str(source), str(target)}:
            raise PermissionError(13, "The file is being used", str(target))
        replace(source, target)

    monkeypatch.setattr(os, "replace", guarded)


def test_loaded_outputs_are_let_go_and_keep_their_styles(run, outputs, project, as_on_windows):
    found, scores = QgsVectorLayer(outputs["OUTPUT"]), QgsRasterLayer(outputs["OUTPUT_MAP"])
    project.addMapLayers([found, scores])
    colour, ranks = found.renderer().symbol().color(), [one["rank"] for one in found.getFeatures()]
    scores.renderer().setOpacity(0.4)
    run("findtargets", TOP_N=5, METHOD="mean", **outputs)
    assert (len(ranks), len([*found.getFeatures()]), scores.isValid()) == (3, 5, True)
    assert (found.renderer().symbol().color(), scores.renderer().opacity()) == (colour, 0.4)


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "geojson", "csv", "sqlite"])
def test_no_draft_is_still_open_as_it_is_moved(run, job, tmp_path, as_on_windows, suffix):
    names = {"OUTPUT": f"a.{suffix}", "OUTPUT_BAGS": f"b.{suffix}", "OUTPUT_MAP": "m.cog.tif"}
    outputs = {key: tmp_path / name for key, name in names.items()}
    for count in (3, 4):
        run("findtargets", TOP_N=count, METHOD="mean", **job | outputs)
        assert len(geopandas.read_file(outputs["OUTPUT"])) == count


def test_one_locked_output_keeps_them_all_as_they_were(run, outputs, as_on_windows):
    before = Path(outputs["OUTPUT_MAP"]).read_bytes()
    with (
        open(outputs["OUTPUT_MAP"]),
        pytest.raises(QgsProcessingException, match=r"map\.tif.*used"),
    ):
        run("findtargets", TOP_N=5, METHOD="mi-ace", **outputs)
    assert Path(outputs["OUTPUT_MAP"]).read_bytes() == before
    assert len(geopandas.read_file(outputs["OUTPUT"])) == 3


def test_unsaved_verdicts_are_not_replaced(run, outputs, project):
    project.addMapLayer(found := QgsVectorLayer(outputs["OUTPUT"], "found"))
    found.startEditing()
    found.changeAttributeValue(1, found.fields().lookupField("review"), "confirmed")
    with pytest.raises(QgsProcessingException, match="'found' has unsaved edits"):
        run("findtargets", TOP_N=5, METHOD="mean", **outputs)
    assert (found.getFeature(1)["review"], found.featureCount()) == ("confirmed", 3)


def test_a_geopackage_keeps_its_other_tables(run, outputs):
    geopandas.read_file(outputs["BAGS"]).to_file(outputs["OUTPUT"], layer="roads")
    done = run("findtargets", TOP_N=5, METHOD="mean", **outputs)
    assert sorted(geopandas.list_layers(outputs["OUTPUT"])["name"]) == ["found", "roads"]
    assert QgsVectorLayer(done["OUTPUT"]).featureCount() == 5


def test_a_package_that_is_open_shows_its_new_table_and_keeps_its_style(run, outputs, project):
    path = outputs["OUTPUT"]
    geopandas.read_file(outputs["BAGS"]).to_file(path, layer="roads")
    geopandas.read_file(outputs["BAGS"]).to_file(path, layer="found")
    found, roads = (QgsVectorLayer(f"{path}|layername={name}") for name in ("found", "roads"))
    project.addMapLayers([found, roads])
    found.setOpacity(0.3)
    found.saveStyleToDatabase("mine", "", True, "")
    roads.startEditing()
    roads.deleteFeature(1)
    run("findtargets", TOP_N=5, METHOD="mean", **outputs)
    assert roads.commitChanges()
    request = QgsFeatureRequest(found.extent())
    assert sorted(one["rank"] for one in found.getFeatures(request)) == [1, 2, 3, 4, 5]
    assert QgsVectorLayer(found.source()).opacity() == 0.3
    count = len(geopandas.read_file(outputs["BAGS"]))
    assert len(geopandas.read_file(path, layer="roads")) == count - 1
