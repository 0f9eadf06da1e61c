"""A made-up scene with GPS points and truth, for someone who has no data."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from geopandas import GeoDataFrame

from .. import log
from ..data.options import check_range
from ..data.sources import CLASS
from ..io.example import CRS, point_layer, polygon_layer, write_cube
from ..io.labels.geometry import set_crs
from ..io.maps.geotiff import read_checksum
from ..io.maps.map_file import claim_map
from ..io.output import Outputs, PathLike
from ..progress import Progress, advance, job
from ..solvers.farm import GPS_ERROR, MARKED, WAVELENGTHS, draw_cover_labels, draw_plots, make_farm


@dataclass(frozen=True, eq=False)
class Example:
    """The farm's layers, in the raster's coordinates.

    Args:
        bags, truth: GPS points near some of the scraps, and the true places of them all.
        cover, cover_truth: Rough polygons of its land cover, and random points of known cover.
        plots: Random plots, with the percent cover of `wood` in each.
    """

    bags: GeoDataFrame
    truth: GeoDataFrame
    cover: GeoDataFrame
    cover_truth: GeoDataFrame
    plots: GeoDataFrame


@job
def example_scene(
    output: PathLike,
    *,
    seed: int = 0,
    write_bags: Callable[[GeoDataFrame], None] | None = None,
    write_truth: Callable[[GeoDataFrame], None] | None = None,
    write_cover: Callable[[GeoDataFrame], None] | None = None,
    write_cover_truth: Callable[[GeoDataFrame], None] | None = None,
    with_crs: bool = True,
    progress: Progress | None = None,
) -> tuple[GeoDataFrame, GeoDataFrame]:
    """Write a made-up farm that hides scraps of tarpaulin, each smaller than a pixel.

    Args:
        output: The GeoTIFF to write.
        seed: Each seed gives another farm.
        write_bags, write_truth: Get the two layers of points, before the raster is put in place.
        write_cover, write_cover_truth: Get rough polygons of its land cover, and random points of
            known cover. Both have a column `class`, and the raster's coordinates.
        with_crs: Whether to set the CRS on the returned layers.

    Returns:
        GPS points near some of the scraps, to learn from, and the true places of them all.
    """
    with Outputs() as outputs:
        example = make_example(outputs, output, seed)
        for write, features in (
            (write_bags, example.bags),
            (write_truth, example.truth),
            (write_cover, example.cover),
            (write_cover_truth, example.cover_truth),
        ):
            if write:
                write(features)
    if with_crs:
        return set_crs(example.bags, CRS), set_crs(example.truth, CRS)
    return example.bags, example.truth


def make_example(outputs: Outputs, path: PathLike, seed: int) -> Example:
    """Write the farm's raster among a run's outputs, and return its layers."""
    check_range("The seed", seed, 0)
    draft = claim_map(outputs, path)
    farm = make_farm(seed)
    advance(0.5)
    draft.write(partial(write_cube, farm.reflectance, WAVELENGTHS), read_checksum)
    log.info(
        f"This made-up farm hides {len(farm.targets)} scraps of tarpaulin, each under half a "
        f"pixel. {MARKED} of the GPS points are within {GPS_ERROR:g} m of one, and the last is a "
        "mistake. Give the scene and the points to 'Find targets from rough labels'."
    )
    notes = ["near a tarpaulin"] * MARKED + ["a mistake: nothing is there"]
    cover = draw_cover_labels(farm.kinds, seed)
    squares, wood = draw_plots(farm.kinds, seed)
    return Example(
        bags=point_layer(farm.gps, {"note": notes}),
        truth=point_layer(farm.targets, {"share": farm.shares.round(2)}),
        cover=polygon_layer(cover.rings, {CLASS: cover.ring_kinds}),
        cover_truth=point_layer(cover.points, {CLASS: cover.point_kinds}),
        plots=polygon_layer(squares, {"wood": wood}),
    )
