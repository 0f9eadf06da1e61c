"""The two algorithms of percent cover, here and on a real Dask cluster."""

import numpy as np
import pytest
from bagsight.test.plots import Meadow
from bagsight.test.scenes import CRS, read_map


def test_a_model_that_was_learned_on_a_cluster_gives_the_same_here(run, client, tmp_path):
    meadow = Meadow(tmp_path)
    meadow.plots.set_crs(CRS).to_crs(4326).to_file(tmp_path / "plots.gpkg")

    def tasks_done():
        return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    before = tasks_done()
    learned = run(
        "percentcover",
        INPUT=meadow.raster.path,
        BAGS=tmp_path / "plots.gpkg",
        COVER_FIELD="cover",
        SCHEDULER=client.scheduler.address,
        OUTPUT=tmp_path / "there.tif",
        OUTPUT_MODEL=tmp_path / "model.json",
    )
    assert tasks_done() > before
    assert learned["HECTARES_LOW"] < meadow.hectares < learned["HECTARES_HIGH"]
    applied = run(
        "covermap",
        INPUT=meadow.raster.path,
        MODEL=learned["OUTPUT_MODEL"],
        OUTPUT=tmp_path / "here.tif",
    )
    for name in ("HECTARES", "HECTARES_LOW", "HECTARES_HIGH", "RMSE"):
        assert type(applied[name]) is float
        assert applied[name] == pytest.approx(learned[name])
    np.testing.assert_allclose(read_map(applied["OUTPUT"]), read_map(learned["OUTPUT"]), atol=1e-3)
