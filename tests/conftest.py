import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# Tests run in two processes, whose threads would only wait for each other.
for name in ("TF_NUM_INTRAOP_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(name, "1")
settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=40,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="module")
def few_collections():
    """Traced graphs pile up, and every search for garbage would walk through all of them."""
    gc.set_threshold(100_000, 50, 100)
    yield
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    os.environ["FUSIONZOO_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["FUSIONZOO_STATE"] = str(tmp_path_factory.mktemp("state"))
    for name in ("FUSIONZOO_CACHE_GB", "FUSIONZOO_MODELS"):
        os.environ.pop(name, None)


@pytest.fixture(scope="session")
def real_data():
    if not Path(os.environ.get("FUSIONZOO_DATA") or "/nowhere").is_dir():
        pytest.skip("FUSIONZOO_DATA does not name a folder of real data")
    return Path(os.environ["FUSIONZOO_DATA"])


@pytest.fixture
def pose_model(real_data, monkeypatch):
    """The folder that holds it."""
    if not (folder := real_data.parent / "models").is_dir():
        pytest.skip("there is no folder of models beside FUSIONZOO_DATA")
    monkeypatch.setenv("FUSIONZOO_MODELS", str(folder))
    return folder


@pytest.fixture(scope="session")
def gestures(tmp_path_factory):
    """The manifest of the demo's synthetic recordings."""
    from fusionzoo.datasets.synthetic import write_recordings

    return write_recordings(tmp_path_factory.mktemp("gestures"), subjects=5, takes=2)


@pytest.fixture(scope="session")
def spans(tmp_path_factory):
    """The manifest of long synthetic recordings, with a row for each gesture."""
    from fusionzoo.datasets.synthetic import write_long_recordings

    return write_long_recordings(tmp_path_factory.mktemp("spans"))
