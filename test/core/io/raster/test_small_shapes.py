import numpy as np
import pytest
import shapely
from bagsight.core.io.raster import small_shapes
from bagsight.core.io.raster.regions import Region
from bagsight.core.io.raster.sample import Sample
from bagsight.core.io.raster.sampling import sample_pixels
from bagsight.core.io.raster.scene import open_scene


@pytest.mark.parametrize("touching", [False, True])
@pytest.mark.parametrize("are_few", [False, True])
def test_shapes_read_together_give_what_each_does_alone(touching, are_few):
    rng = np.random.default_rng(0)
    values, centres = rng.normal(size=(3, 30, 40)), rng.uniform(-4, 44, (40, 2))
    values[:, rng.random((30, 40)) < 0.2] = np.nan
    points, corners = shapely.points(centres), centres.round() + 1e-6
    lines = shapely.linestrings(np.stack([centres, centres + rng.normal(0, 3, (40, 2))], axis=1))
    discs, boxes = (
        shapely.buffer(points, rng.uniform(0.2, 3, 40)),
        shapely.box(*corners.T, *corners.T + 2),
    )
    shapes = np.r_[points, lines, discs, boxes]
    if are_few:  # for so large a raster, and so they are read singly
        shapes, values = shapes[::7], np.tile(values, (1, 1, 100))
    options = {"outside": Region([shapely.box(10, 10, 20, 15)]), "margin": 1}
    with open_scene(values) as scene:
        each = small_shapes.sample_each(scene, shapes, 12, rng, touching=touching, **options)
        assert len(each) == len(shapes)
        joined = Sample.join([*each])
        position = {place: at for at, place in enumerate(joined.places)}
        for shape, ours in zip(shapes, each):
            whole = sample_pixels(scene, 999, rng, inside=Region([shape], touching), **options)
            kept, count = np.isin(whole.places, ours.places), len(whole.places)
            assert (len(ours.places), ours.is_partial) == (min(count, 12), count > 12)
            assert ours.is_clipped == whole.is_clipped
            np.testing.assert_array_equal(ours.pixels, whole.pixels[kept])
            rows = [position[place] for place in ours.places]
            np.testing.assert_allclose(joined.around[rows], whole.around[kept], atol=1e-6)
