"""Learning gives the same map whatever the units of each band."""

import numpy as np
import pytest
from bagsight import (
    LearnOptions,
    abundance_maps,
    apply_emil,
    classify,
    find_anomalies,
    find_targets,
    learn_signature,
    train_emil,
)
from bagsight.core.solvers.learners import methods
from bagsight.test.scenes import read_map, write_raster
from scipy.ndimage import gaussian_filter


def targets(method):
    return lambda raster, labels, path: find_targets(
        raster, labels, LearnOptions(method), output_map=path
    )


def shares(method):
    return lambda raster, labels, path: abundance_maps(
        raster, learn_signature(raster, labels, LearnOptions(method)), path
    )


JOBS = {
    **{method: targets(method) for method in methods()},
    "emil": lambda raster, labels, path: apply_emil(raster, train_emil(raster, labels).model, path),
    "anomalies": lambda raster, labels, path: find_anomalies(raster, output_map=path),
    "shares of efumi": shares("efumi"),
    "shares of mi-ace": shares("mi-ace"),
}


def in_two_units(scene, job, path):
    """Stack elevation in kilometres on reflectance, then in feet above a low datum on percent."""
    rng = np.random.default_rng(0)
    height = 0.4 + gaussian_filter(rng.normal(size=scene.cube.shape[:2]), 4)[..., None]
    maps = []
    for cube in ([scene.cube, height], [100 * scene.cube, 3281 * height + 20_000]):
        raster = write_raster(path.with_name("stack.tif"), np.dstack(cube))
        job(raster, scene.labels, path)
        maps.append(read_map(path))
    return maps


@pytest.mark.parametrize("job", JOBS)
def test_elevation_in_any_unit_gives_the_same_map(planted, tmp_path, job):
    first, second = in_two_units(planted, JOBS[job], tmp_path / "map.tif")
    assert second == pytest.approx(first, abs=0.01 * float(np.ptp(first)))
    assert job in ("mean", "anomalies") or planted.found_in(tmp_path / "map.tif")


def test_elevation_in_any_unit_gives_the_same_classes(patchwork, tmp_path):
    first, second = in_two_units(patchwork, classify, tmp_path / "map.tif")
    assert np.array_equal(first, second)
