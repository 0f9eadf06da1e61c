"""The files round an output: those that Bagsight names, and the sidecars of what it replaces."""

import shutil

import geopandas
import pytest
import shapely
from bagsight import (
    BagsightError,
    LearnOptions,
    detection_map,
    detection_maps,
    find_targets,
    learn_signature,
)
from bagsight.core.io.layer_file import write_features
from bagsight.core.io.output import Outputs
from bagsight.test.faults import contents
from bagsight.test.scenes import CRS

MEAN = LearnOptions("mean")


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def fill(folder, names):
    for name in names:
        (folder / name).write_text("theirs")


def theirs(folder):
    return sorted(name for name, content in contents(folder).items() if content == b"theirs")


def save_points(path, crs=CRS):
    features = geopandas.GeoDataFrame({"rank": [1]}, geometry=[shapely.Point(1, 1)], crs=crs)
    with Outputs() as outputs:
        write_features(features, outputs.claim_layer(path))


def test_a_further_map_replaces_only_its_own_earlier_self(planted, out):
    more = [planted.variant("more.tif", planted.cube)]

    def run(name):
        return find_targets(
            planted.raster, planted.labels, MEAN, more_rasters=more, output_map=out / name
        )

    run("site.tif")
    found = run("site.tif")
    assert found.map_files == (out / "site.tif", out / "site_2.tif")
    shutil.copy(out / "site_2.tif", out / "copy_2.tif")
    detection_map(planted.raster, found.model, out / "named_2.tif")
    fill(out, ["other_2.tif"])
    before = contents(out)
    for name in ("copy", "named", "other"):
        with pytest.raises(BagsightError, match=f"{name}_2.tif', which you did not name"):
            run(f"{name}.tif")
    assert contents(out) == before


def test_a_file_that_takes_a_derived_name_during_the_run_is_kept(out):
    def run():
        with Outputs() as outputs:
            outputs.claim(out / "a_2.tif", is_ours=lambda old: False).write_text("new")
            fill(out, ["a_2.tif"])

    with pytest.raises(BagsightError, match="did not name"):
        run()
    assert contents(out) == {"a_2.tif": b"theirs"}


def test_a_file_in_the_way_of_one_scenes_map_fails_only_that_scene(planted, out):
    fill(out, ["a_map.tif"])
    model = learn_signature(planted.raster, planted.labels, MEAN)
    outcomes = detection_maps({"a": planted.raster, "b": planted.raster}, model, out)
    assert [one.status for one in outcomes] == ["failed", "mapped"]
    assert theirs(out) == ["a_map.tif"]


def test_a_librarys_header_replaces_only_its_own(planted, out):
    for _ in range(2):
        learn_signature(planted.raster, planted.labels, MEAN, output_spectra=out / "a.sli")
    (out / "b.hdr").write_text((out / "a.hdr").read_text().replace("Bagsight", "another"))
    before = contents(out)
    with pytest.raises(BagsightError, match=r"b\.hdr', which you did not name"):
        learn_signature(planted.raster, planted.labels, MEAN, output_spectra=out / "b.sli")
    assert contents(out) == before


def test_a_new_shapefile_does_not_take_the_name_of_a_lone_table(out):
    fill(out, ["a.dbf"])
    with pytest.raises(BagsightError, match=r"a\.dbf', which you did not name"):
        save_points(out / "a.shp")
    assert contents(out) == {"a.dbf": b"theirs"}


def test_a_shapefiles_stale_sidecars_go_and_nothing_else(out):
    save_points(out / "a.shp")
    others = ["a.csv", "a.qml", "a.shp.xml", "a.tif.ovr", "a_2.qix", "aa.qix"]
    fill(out, ["a.qix", "a.SBN", "A.sbx", "a.qpj", *others])
    save_points(out / "a.shp", crs=None)
    assert theirs(out) == others
    assert geopandas.read_file(out / "a.shp").crs is None


def test_a_maps_stale_sidecars_go_and_nothing_else(planted, out):
    model = learn_signature(planted.raster, planted.labels, MEAN)
    others = ["a.hdr", "a.png", "a.png.aux.xml", "a.prj", "a.qml", "a.wld"]
    fill(out, ["a.tif", "a.tif.AUX.XML", "A.TIF.OVR", "a.tif.msk", "a.tfw", *others])
    detection_map(planted.raster, model, out / "a.tif")
    assert theirs(out) == others


def test_a_name_in_another_case_may_be_another_file_with_its_own_sidecars(out):
    fill(out, ["A.shp", "A.dbf", "A.qix", "a.SHP", "a.DBF"])
    if (out / "a.shp").exists():
        pytest.skip("this disk ignores letter case")
    for _ in range(2):
        save_points(out / "a.shp")
    assert theirs(out) == ["A.dbf", "A.qix", "A.shp", "a.DBF", "a.SHP"]
