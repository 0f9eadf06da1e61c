import importlib.util
import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

# The checkout is the package, whatever its folder is called.
ROOT = Path(__file__).resolve().parents[1]
if "bagsight" not in sys.modules:
    spec = importlib.util.spec_from_file_location("bagsight", ROOT / "__init__.py")
    sys.modules["bagsight"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["bagsight"])

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture
def shared():
    """Find a file of the research data; without it skip, but never in CI."""
    from bagsight.tools.shared_data import MissingData, shared_file

    def find(name):
        try:
            return shared_file(f"data/{name}")
        except MissingData as reason:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(str(reason))

    return find


@pytest.fixture
def planted(tmp_path):
    from bagsight.test.scenes import Planted

    return Planted(tmp_path)


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """What the default method learns from the planted scene."""
    from bagsight.core.workflows import learn_signature
    from bagsight.test.scenes import Planted

    planted = Planted(tmp_path_factory.mktemp("planted"))
    return learn_signature(planted.raster, planted.labels)


@pytest.fixture
def kinds(tmp_path):
    from bagsight.test.scenes import TwoKinds

    return TwoKinds(tmp_path)


@pytest.fixture
def patchwork(tmp_path):
    from bagsight.test.scenes import Patchwork

    return Patchwork(tmp_path)


@pytest.fixture
def log():
    from bagsight.test.scenes import Log

    log = Log()
    with log.progress.running():
        yield log


@pytest.fixture(scope="session")
def can_cluster():
    if sys.platform == "win32" and "WINEPREFIX" in os.environ:
        pytest.skip("Dask's cluster does not start under Wine")


@pytest.fixture(scope="module")
def client(can_cluster):
    yield from _two_workers()


@pytest.fixture
def own_client(can_cluster):
    """For a test that kills a worker, which Dask does not always bring back."""
    yield from _two_workers()


def _two_workers():
    """A real Dask cluster of two worker processes, on loopback."""
    from distributed import Client, LocalCluster

    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client
