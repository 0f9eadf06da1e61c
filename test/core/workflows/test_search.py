"""Libraries and anomalies: finding and naming things without labels."""

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from bagsight import (
    BagsightError,
    Labels,
    LearnOptions,
    Limit,
    abundance_maps,
    find_anomalies,
    find_targets,
    identify_detections,
    search_library,
)
from bagsight.test.reports import Parsed
from bagsight.test.scenes import SPECTRA, WAVELENGTHS, on_map, places, read_map
from scipy.spatial.distance import cdist

DECOY = 0.1 + 0.5 * np.exp(-(((WAVELENGTHS - 1600) / 250) ** 2))
# The centres of the 3 m panels, by the truth that comes with the scene.
PANELS = {
    "Bitumen": (53, 52),
    "Red Metal": (58, 52),
    "Blue Fabric": (56, 57),
    "Red Fabric": (51, 60),
    "Green Fabric": (52, 56),
}


def points(pixels, **options):
    return on_map([shapely.Point(column + 0.5, row + 0.5) for row, column in pixels], **options)


@pytest.fixture
def hysu(shared):
    return shared("formats/rasters/DLR_HySU_HS_full.tif"), shared(
        "formats/libraries/DLR_HySU_SVC.lib"
    )


def test_a_library_gives_one_list_with_each_place_once(kinds, tmp_path):
    outputs = {"output_map": tmp_path / "map.tif", "report": tmp_path / "report.html"}
    found = search_library(kinds.raster, kinds.library(decoy=DECOY), Limit(14), **outputs)
    assert dict(zip(places(found), found["class"])) == kinds.truth
    assert found["material"].tolist() == found["class"].tolist()
    with rasterio.open(tmp_path / "map.tif") as file:
        assert file.descriptions == ("best class", "tarp", "net", "decoy")
    assert "decoy" in Parsed(tmp_path / "report.html").within("td")
    only = search_library(kinds.raster, kinds.library(), Limit(6), spectra="net")
    assert (set(places(only)), set(only["class"])) == (set(kinds.OTHERS), {"net"})


@pytest.mark.parametrize("margin", [0, 8], ids=["points", "rough outlines"])
def test_a_material_is_named_with_its_fill_and_runner_up(kinds, margin):
    shapes = points(kinds.LABELLED).set_axis([*"abcd"])
    shapes = shapes.set_geometry(shapes.buffer(margin)) if margin else shapes
    table = identify_detections(kinds.raster, shapes, kinds.library(decoy=DECOY))
    assert (set(table["material"]), table.index.tolist()) == ({"tarp"}, [*"abcd"])
    assert table["fill"].to_numpy() == pytest.approx([0.3, 0.5, 0.7, 0.9], abs=0.04)
    assert table["runner_up"].iloc[-1] == "decoy"


def test_what_the_library_lacks_is_unknown(kinds, log):
    shapes = points([*kinds.HIDDEN, (10, 25), (99, 99)])
    table = identify_detections(
        kinds.raster, shapes, kinds.library(tarp=DECOY), progress=log.progress
    )
    assert table["material"].tolist() == ["unknown"] * 5 + [None]
    assert table["fill"].isna().all()
    assert log.warned("get no name: feature 5")
    with pytest.raises(BagsightError, match="No detection lies on a valid pixel"):
        identify_detections(kinds.raster, shapes[5:], kinds.library())


def test_a_point_within_a_large_roof_is_named_too(kinds):
    kinds.cube[5:35, 10:40] = np.random.default_rng(0).normal(
        0.9 * kinds.OTHER, 0.003, (30, 30, 21)
    )
    table = identify_detections(
        kinds.variant("roof.tif", kinds.cube), points([(20, 25)]), kinds.library()
    )
    assert table.iloc[0].tolist() == ["net", 1, "tarp"]


def test_find_targets_names_what_it_finds(kinds):
    labels = Labels(kinds.labels.features[:4])
    found = find_targets(
        kinds.raster, labels, LearnOptions("mi-ace"), Limit(8), library=kinds.library()
    )
    assert set(found.detections["material"]) == {"tarp"}
    assert found.detections.columns[:5].tolist() == [
        "rank",
        "material",
        "fill",
        "runner_up",
        "confidence",
    ]


def test_the_field_spectra_find_and_name_the_five_large_panels(hysu):
    with rasterio.open(hysu[0]) as file:
        centres = points(PANELS.values(), grid=file.transform).set_crs(file.crs)
    names = identify_detections(hysu[0], centres, hysu[1])
    found = search_library(*hysu)
    listed = found.iloc[[found.distance(centre).idxmin() for centre in centres.geometry]]
    for column in (names["material"], listed["class"], listed["material"]):
        assert [name.split("'")[1] for name in column] == [*PANELS]
    assert names["fill"].min() > 0.75


def test_unmixing_allows_for_ground_that_the_library_lacks(hysu, tmp_path):
    shares = {}
    for allows in (False, True):
        names = abundance_maps(
            *hysu, tmp_path / "a.tif", brightness="auto" if allows else "fixed", other_band=True
        )
        with rasterio.open(tmp_path / "a.tif") as file:
            shares[allows] = file.read()
    assert names[-2:] == ["other", "residual"]
    assert np.mean(shares[False][4] > 0.3) > 0.2
    assert np.mean(shares[True][4] > 0.3) < 0.02
    assert min(shares[True][band][at] for band, at in enumerate(PANELS.values())) > 0.75
    assert np.median(shares[True][5]) > 0.5  # the meadow is still grass
    assert shares[True][:-1].sum(axis=0) == pytest.approx(1, abs=1e-5)


def test_other_ground_takes_a_share_but_no_band(kinds, tmp_path, log):
    ground = {f"ground {k}": SPECTRA[k] for k in (1, 2, 3)}
    abundance_maps(kinds.raster, kinds.library(**ground), tmp_path / "a.tif", progress=log.progress)
    assert not log.said("more endmembers")
    names = abundance_maps(kinds.raster, kinds.library(), tmp_path / "a.tif", progress=log.progress)
    assert (names, log.said("more endmembers")) == (["tarp", "net", "residual"], True)
    shares = read_map(tmp_path / "a.tif")
    assert [shares[at] for at in kinds.HIDDEN] == pytest.approx([0.3, 0.5, 0.7, 0.9], abs=0.05)


@pytest.mark.parametrize("detector", ["global", "local", "both"])
def test_anomalies_are_found_at_any_block_size(kinds, tmp_path, detector):
    options = {"detector": detector, "limit": Limit(14)}
    found = find_anomalies(kinds.raster, output_map=tmp_path / "a.tif", **options)
    assert set(places(found)) == set(kinds.truth)
    find_anomalies(kinds.raster, output_map=tmp_path / "b.tif", block_pixels=130, **options)
    assert read_map(tmp_path / "a.tif") == pytest.approx(read_map(tmp_path / "b.tif"), rel=1e-4)


def test_global_rx_is_the_mahalanobis_distance(tmp_path):
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(6, 6)) + 2 * np.eye(6)
    pixels = rng.normal(size=(10_000, 6)) @ mixing + 5
    find_anomalies(pixels.T.reshape(6, 100, 100), detector="global", output_map=tmp_path / "a.tif")
    exact = cdist(pixels, [[5] * 6], "mahalanobis", VI=np.linalg.inv(mixing.T @ mixing))[:, 0]
    assert read_map(tmp_path / "a.tif").ravel() == pytest.approx(exact / 6**0.5, rel=0.08, abs=0.03)


def test_only_local_rx_sees_ordinary_ground_in_the_wrong_place(patchwork, tmp_path):
    patchwork.cube[7, 22] = patchwork.cube[7, 7]
    cube, scores = np.moveaxis(patchwork.cube[:45], -1, 0), {}
    for detector in ("global", "local"):
        find_anomalies(cube, detector=detector, output_map=tmp_path / "a.tif")
        scores[detector] = read_map(tmp_path / "a.tif")
    assert scores["local"][7, 22] == scores["local"].max()
    assert scores["global"][7, 22] < np.quantile(scores["global"], 0.99)


def test_reviewed_anomalies_serve_as_labels(kinds, tmp_path):
    odd = find_anomalies(kinds.raster, Limit(14))
    verdicts = dict.fromkeys(kinds.LABELLED, "confirmed") | {kinds.OTHERS[0]: "rejected"}
    odd.assign(review=[verdicts.get(at) for at in places(odd)]).to_file(tmp_path / "odd.gpkg")
    found = find_targets(
        kinds.raster, Labels(geopandas.read_file(tmp_path / "odd.gpkg")), limit=Limit(8)
    )
    assert set(places(found.detections[:8])) == {*kinds.LABELLED, *kinds.HIDDEN}
