"""Waypoints keep a user's text as text, in files that any XML parser reads."""

from xml.etree import ElementTree

import pytest
from bagsight.core.io.output import Outputs
from bagsight.core.io.waypoints import write_waypoints
from pandas import DataFrame

TAGS = {"gpx": ("wpt", "desc"), "kml": ("Placemark", "description")}


def written(path, classes):
    figures = {"lat": -33.1234567, "lon": 179.9999999, "confidence": 0.5, "score": 2.0}
    ranks = range(1, len(classes) + 1)
    table = DataFrame({"rank": ranks, "class": classes, "review": None} | figures)
    with Outputs() as outputs:
        write_waypoints(table, outputs.claim(path), "target")
    return ElementTree.parse(path).findall(f".//{{*}}{TAGS[path.suffix[1:]][0]}")


@pytest.mark.parametrize("suffix", TAGS)
def test_each_point_has_its_name_and_its_facts_and_nothing_else(tmp_path, suffix):
    points = written(tmp_path / f"a.{suffix}", ["<b>&amp; ]]> 地图", "a\x07b\udcff", None])
    names = [point.findtext("{*}name") for point in points]
    assert names == ["<b>&amp; ]]> 地图 1", "a b 2", "target 3"]
    note = points[0].findtext(f"{{*}}{TAGS[suffix][1]}")
    assert note == "likely, rank 1, class <b>&amp; ]]> 地图, confidence 0.5, score 2.0"
    tags = {child.tag.partition("}")[2] for child in points[0]}
    assert tags - {"Point"} == {
        "name",
        TAGS[suffix][1],
        *(["cmt", "sym"] if suffix == "gpx" else []),
    }


@pytest.mark.parametrize("suffix", TAGS)
def test_an_empty_list_gives_a_file_with_no_point(tmp_path, suffix):
    assert written(tmp_path / f"a.{suffix}", []) == []
