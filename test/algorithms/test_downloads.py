"""Products and field files, given to the algorithms as they are."""

import zipfile

import geopandas
import numpy as np
import pytest
from bagsight.core.io.hdf import Hdf, ThroughH5py
from bagsight.core.io.raster.scene import open_scene
from bagsight.test import deliveries as made
from bagsight.test.scenes import read_map
from osgeo import gdal
from qgis.core import QgsProcessingException, QgsRasterLayer

CELLS = [(8.5, 2.5), (14.5, 8.5), (10.5, 4.5)]


@pytest.fixture
def points():
    x, y = np.transpose([made.GRID * cell for cell in CELLS])
    return geopandas.GeoSeries.from_xy(x, y, crs=made.EPSG).to_crs(4326)


@pytest.fixture
def learn(run, tmp_path):
    def learn(raster, bags, **more):
        outputs = {"OUTPUT": tmp_path / "m.json", "OUTPUT_BAGS": tmp_path / "bags.gpkg"}
        run("learnsignature", INPUT=raster, BAGS=bags, METHOD="mean", **outputs, **more)
        return geopandas.read_file(tmp_path / "bags.gpkg")

    return learn


@pytest.mark.parametrize(
    "make", [made.landsat, made.sentinel2, made.dlr, made.emit, made.neon, made.prisma]
)
def test_a_products_main_file_maps_as_its_opened_layer_does(make, run, learn, points, tmp_path):
    main = make(tmp_path)[0]
    points[:1].to_file(tmp_path / "gps.gpkg")
    opened = run("importproduct", INPUT=main, OUTPUT="TEMPORARY_OUTPUT")["OUTPUT"]
    assert opened.endswith(".vrt" if make in (made.landsat, made.sentinel2, made.dlr) else ".tif")
    assert QgsRasterLayer(opened).crs().postgisSrid() == made.EPSG
    learn(main, tmp_path / "gps.gpkg")
    for name, raster in (("a.tif", main), ("b.tif", opened)):
        job = {"MODEL": tmp_path / "m.json", "OUTPUT": tmp_path / name, "DETECTOR": "sam"}
        run("detectionmap", INPUT=raster, **job)
    scores = read_map(tmp_path / "a.tif").squeeze()
    np.testing.assert_allclose(scores, read_map(tmp_path / "b.tif").squeeze(), atol=1e-3)
    assert scores[2, 8] == np.nanmax(scores)


@pytest.mark.parametrize("make", [made.emit, made.neon, made.prisma, made.tanager, made.aviris])
def test_gdal_reads_what_h5py_does(make, tmp_path, monkeypatch):
    main, found = make(tmp_path)[0], []
    for backend in (Hdf.through, ThroughH5py):
        monkeypatch.setattr(Hdf, "through", backend)
        with open_scene(main) as scene:
            found.append(
                [scene.read_image(scene.grid.window), scene.grid.transform, scene.bands.widths]
            )
    np.testing.assert_equal(*found)


def test_the_output_of_a_product_may_be_named_as_a_vrt(run, tmp_path):
    done = run("importproduct", INPUT=made.landsat(tmp_path)[0], OUTPUT=tmp_path / "out.vrt")
    assert done["OUTPUT"] == str(tmp_path / "out.vrt")
    done = run("importproduct", INPUT=made.emit(tmp_path)[0], OUTPUT=tmp_path / "emit.vrt")
    assert QgsRasterLayer(done["OUTPUT"]).bandCount() == 19


def in_minutes(degrees, side):
    return f"{int(degrees)}°{degrees % 1 * 60:.5f}'{side}"


TABLES = {
    "plain": lambda p: "name,latitude,longitude\n" + "".join(f"P,{q.y},{q.x}\n" for q in p),
    "commas": lambda p: (
        "GPS Lon;GPS Lat\n" + "".join(f"{q.x};{q.y}\n" for q in p).replace(".", ",")
    ),
    "minutes": lambda p: (
        "lat,lng\n" + "".join(f"{in_minutes(q.y, 'N')},{in_minutes(q.x, 'E')}\n" for q in p)
    ),
    "metres": lambda p: (
        "Easting (m),Northing (m)\n" + "".join(f"{q.x},{q.y}\n" for q in p.to_crs(made.EPSG))
    ),
}


@pytest.mark.parametrize(
    ("kind", "suffix"), [*((kind, "csv") for kind in TABLES), ("plain", "xlsx")]
)
def test_a_table_of_coordinates_is_a_layer_of_points(kind, suffix, learn, points, tmp_path):
    (tmp_path / "gps.csv").write_text(TABLES[kind](points), "utf-8-sig")
    if suffix == "xlsx":
        with (
            gdal.ExceptionMgr(),
            gdal.OpenEx(str(tmp_path / "gps.csv"), open_options=["AUTODETECT_TYPE=YES"]) as table,
        ):
            gdal.VectorTranslate(str(tmp_path / "gps.xlsx"), table)
    bags = learn(made.landsat(tmp_path)[0], tmp_path / f"gps.{suffix}")
    bags = bags if kind == "metres" else bags.to_crs(made.EPSG)
    np.testing.assert_allclose([~made.GRID * (q.x, q.y) for q in bags.geometry], CELLS, atol=0.01)
    assert [*bags["role"]] == ["positive"] * 3


@pytest.mark.parametrize(
    ("header", "message"), [("lat,lon", "look swapped"), ("a,b", "no columns called")]
)
def test_a_table_that_cannot_be_placed_says_why(header, message, learn, points, tmp_path):
    (tmp_path / "gps.csv").write_text(f"{header}\n" + "".join(f"{q.x},{q.y}\n" for q in points))
    with pytest.raises(QgsProcessingException, match=message):
        learn(made.landsat(tmp_path)[0], tmp_path / "gps.csv")


def test_every_folder_of_a_kmz_is_read_and_can_name_a_class(learn, points, tmp_path):
    places = [f"<Point><coordinates>{q.x},{q.y}</coordinates></Point>" for q in points]
    ends = " ".join(f"{points[2].x + step},{points[2].y}" for step in (0, 1e-5))
    places[2] = f"<LineString><coordinates>{ends}</coordinates></LineString>"
    folders = "".join(
        f"<Folder><name>{name}</name><Placemark>{place}</Placemark></Folder>"
        for name, place in zip(("oak", "ash", "elm"), places)
    )
    with zipfile.ZipFile(tmp_path / "trip.kmz", "w") as file:
        file.writestr(
            "doc.kml",
            f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{folders}</Document></kml>',
        )
    bags = learn(
        made.landsat(tmp_path)[0], tmp_path / "trip.kmz", LABEL_FIELD="folder", POSITIVE_VALUE="elm"
    )
    assert [*bags["role"]] == ["negative", "negative", "positive"]
