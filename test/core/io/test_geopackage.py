"""One table of a GeoPackage is replaced, and GDAL finds everything else as it was."""

import sqlite3
from contextlib import closing

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from bagsight.core.errors import BagsightError
from bagsight.core.io.layer_file import write_features
from bagsight.core.io.output import Outputs
from bagsight.test.faults import contents, disk_full_at
from bagsight.test.scenes import CRS, GRID

pytestmark = pytest.mark.filterwarnings("ignore:.*More than one layer")


def points(count, crs=CRS):
    places = shapely.points(np.arange(count), np.arange(count))
    return geopandas.GeoDataFrame({"rank": np.arange(count)}, geometry=places, crs=crs)


def save(*pairs, during=lambda: None):
    with Outputs() as outputs:
        for path, features in pairs:
            write_features(features, outputs.claim_layer(path))
        during()


def query(path, sql):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(sql).fetchall()


@pytest.fixture
def package(tmp_path):
    for name, count in ("site", 3), ("roads", 4):
        points(count).to_file(tmp_path / "site.gpkg", layer=name)
    return tmp_path / "site.gpkg"


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_what_another_program_saves_during_a_run_and_after_it_survives(package, journal):
    with closing(sqlite3.connect(package, isolation_level=None)) as other:
        edit = f"PRAGMA journal_mode = {journal}; CREATE TABLE edits (what TEXT);"
        edit += "INSERT INTO edits VALUES ('during')"
        save((package, points(9)), during=lambda: other.executescript(edit))
        other.execute("INSERT INTO edits VALUES ('after')")
    assert query(package, "SELECT * FROM edits") == [("during",), ("after",)]
    assert query(package, "PRAGMA integrity_check") == [("ok",)]
    assert len(geopandas.read_file(package)) == 9  # which is still the first layer
    assert [*contents(package.parent)] == [package.name]


def test_a_package_that_appears_during_a_run_is_kept(tmp_path):
    path = tmp_path / "site.gpkg"
    save((path, points(2)), during=lambda: points(5).to_file(path, layer="roads"))
    assert [len(geopandas.read_file(path, layer=name)) for name in ("site", "roads")] == [2, 5]


def test_the_spatial_index_is_right_and_follows_later_edits(package):
    save((package, points(300)))
    points(102)[101:].to_file(package, layer="site", mode="a")
    near = geopandas.read_file(package, layer="site", bbox=(99.5, 99.5, 101.5, 101.5))
    assert sorted(near["rank"]) == [100, 101, 101]
    assert query(package, "SELECT rtreecheck('rtree_site_geom')") == [("ok",)]
    counts = query(package, "SELECT table_name, feature_count FROM gpkg_ogr_contents")
    assert dict(counts) == {"site": 301, "roads": 4}


@pytest.mark.parametrize(
    "crs", ["+proj=laea +lat_0=10 +datum=WGS84", "EPSG:4979", "EPSG:3035", None]
)
def test_each_table_keeps_its_own_crs(tmp_path, crs):
    path, theirs = tmp_path / "site.gpkg", points(1, "+proj=laea +lat_0=50 +datum=WGS84")
    theirs.to_file(path, layer="roads")
    save((path, points(2, crs)))
    assert geopandas.read_file(path, layer="roads").crs == theirs.crs
    assert geopandas.read_file(path, layer="site").crs == points(2, crs).crs
    ((number,),) = query(path, "SELECT srs_id FROM gpkg_contents WHERE table_name = 'site'")
    headers = query(path, "SELECT substr(geom, 5, 4) FROM site")
    assert {int.from_bytes(header, "little") for (header,) in headers} == {number}
    assert query(path, "PRAGMA foreign_key_check") == []


def test_a_raster_in_the_package_stays_and_keeps_its_name(tmp_path):
    path, values = tmp_path / "site.gpkg", np.arange(16, dtype="u1").reshape(1, 4, 4)
    with rasterio.open(path, "w", "GPKG", 4, 4, 1, CRS, GRID, "uint8") as file:
        file.write(values)
    with pytest.raises(BagsightError, match="has a raster or a view called 'site'"):
        save((path, points(2)))
    save((renamed := path.rename(tmp_path / "found.gpkg"), points(2)))
    with rasterio.open(renamed) as file:
        assert (file.read([1]) == values).all()
    assert len(geopandas.read_file(renamed, layer="found")) == 2


def test_a_package_that_stays_locked_keeps_every_output_as_it_was(package, monkeypatch):
    connect, waits = sqlite3.connect, set()

    def impatient(*arguments, timeout=0, **options):
        waits.add(timeout)
        return connect(*arguments, timeout=0, **options)

    monkeypatch.setattr(sqlite3, "connect", impatient)
    with closing(sqlite3.connect(package, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(BagsightError, match="locked"):
            save((package.with_name("new.geojson"), points(9)), (package, points(9)))
    assert max(waits) == 30
    assert [*contents(package.parent)] == [package.name]
    assert len(geopandas.read_file(package)) == 3


def test_two_packages_change_together_however_little_room_there_is(package):
    query(package, "CREATE TABLE ballast (weight BLOB)")
    query(package, "INSERT INTO ballast VALUES (zeroblob(200000))")
    first, size = package.with_name("first.gpkg"), package.stat().st_size
    save((first, points(3)))
    counts = set()
    for room in (*range(size - 8192, size + 90_000, 8192), 2 * size):
        try:
            with disk_full_at(room):
                save((first, points(5)), (package, points(600)))
        except BagsightError as error:
            assert "the disk is full" in str(error)  # noqa: PT017
        counts.add((len(geopandas.read_file(first)), len(geopandas.read_file(package))))
        assert sorted(contents(package.parent)) == ["first.gpkg", "site.gpkg"]
    assert counts == {(3, 3), (5, 600)}
