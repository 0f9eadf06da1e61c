"""Covers as people type them, and the pixels of plots."""

import numpy as np
import pytest
import shapely
from bagsight import BagsightError, Labels, Progress
from bagsight.core.io.labels.covers import read_covers
from bagsight.core.io.labels.plots import place_plots, read_plots
from bagsight.test.scenes import on_map, scene_of
from pandas import Series


def test_typed_covers_are_read_as_numbers():
    typed = [
        45,
        "45%",
        " 12,5 % ",
        "1",
        "5-25",
        "5 – 25%",
        "<1",
        "> 95",
        "~30",
        1e-5,
        "",
        None,
        "NA",
    ]
    expected = [45, 45, 12.5, 1, 15, 15, 0.5, 97.5, 30, 1e-5, np.nan, np.nan, np.nan]
    np.testing.assert_allclose(100 * read_covers(Series(typed), "cover"), expected)


def test_fractions_are_taken_as_such_with_a_warning_unless_they_are_marked_as_percent():
    warnings = []
    with Progress(warn=warnings.append).running():
        assert read_covers(Series(["0", "0,5%", "1%"]), "cover").tolist() == [0, 0.005, 0.01]
        assert read_covers(Series([0, 0.5, 1]), "Fraction").tolist() == [0, 0.5, 1]
        assert not warnings
        assert read_covers(Series([0, 0.5, 1]), "cover").tolist() == [0, 0.5, 1]
    assert "taken as fractions" in warnings[0]


def test_sparse_cover_is_in_percent_but_may_be_the_codes_of_a_scale():
    warnings = []
    with Progress(warn=warnings.append).running():
        assert read_covers(Series(["0", "<1", "1"]), "cover").tolist() == [0, 0.005, 0.01]
        assert read_covers(Series([0.5] * 12 + [30]), "cover_pct").max() == 0.3
        assert read_covers(Series([0, 1, 5]), "cover_pct").tolist() == [0, 0.01, 0.05]
        assert not warnings
        read_covers(Series([0, 1, 5]), "cover")
    assert "codes of a scale" in warnings[0]


@pytest.mark.parametrize(
    ("typed", "field", "cause"),
    [
        ([10, 120], "cover", "Feature 1 has '120'"),
        ([10, -9999], "cover", "Feature 1 has '-9999'"),
        ([10, np.inf], "cover", "no percent cover"),
        (["10", "lots"], "cover", "Feature 1 has 'lots'"),
        ([0, 1, 1], "cover", "only 0 and 1"),
        ([0.1, 0.8], "cover_pct", "named for percentages"),
        ([0.45, 0.8, "<1%"], "Cover (%)", "look like fractions.*percentages: 2"),
        ([*np.linspace(0.1, 1, 12), 1.05], "cover", "look like fractions.*percentages: 12"),
        ([None, " "], "cover", "None of the 2 plots"),
    ],
)
def test_what_is_no_cover_is_refused(typed, field, cause):
    with pytest.raises(BagsightError, match=cause):
        read_covers(Series(typed), field)


def read(tmp_path, shapes, size=None, error=None):
    """Read plots from a raster whose bands hold the column and the row of each pixel's centre."""
    cube = np.dstack(np.meshgrid(np.arange(300), np.arange(300))) + 0.5
    labels = Labels(on_map(shapes, cover=5 * np.arange(len(shapes))), "cover", position_error=error)
    with scene_of(tmp_path, cube) as scene:
        return read_plots(place_plots(labels, size, scene), scene, [scene])[0]


def test_the_pixels_of_any_shape_are_centred_on_it_and_the_steps_follow_the_error(tmp_path):
    shapes = [
        shapely.box(10.75, 10.75, 11.25, 11.25),  # a quarter of each of four pixels
        shapely.box(100, 100, 280, 280),
        shapely.Point(40.5, 200.5),
        shapely.LineString([(20, 60), (60, 80)]),
        shapely.MultiPolygon([shapely.box(200, 10, 210, 20), shapely.box(270, 40, 280, 50)]),
    ]
    plots = read(tmp_path, shapes, size=6, error=20)
    centres = (plots.shares @ plots.pixels).reshape(len(shapes), 9, 2)
    expected = shapely.get_coordinates(shapely.centroid(shapes))
    np.testing.assert_allclose(centres[:, 4], expected, atol=1.5)
    assert np.sort(plots.shares[4].data).tolist() == [0.25] * 4
    np.testing.assert_allclose(centres[:, 8] - centres[:, 4], 6, atol=0.5)
    np.testing.assert_allclose(plots.around, plots.pixels)
    assert len(plots.pixels) < 4000


def test_exact_points_hold_one_pixel_and_those_close_together_are_one_site(tmp_path):
    places = [(x + dx, y) for x in (20.5, 150.5, 280.5) for y in (50.5, 250.5) for dx in (0, 3)]
    plots = read(tmp_path, shapely.points(places), error=0)
    np.testing.assert_array_equal(plots.pixels, places)
    assert plots.sites.tolist() == np.repeat(range(6), 2).tolist()
