import os
from pathlib import Path

import hypothesis
import numpy as np
import pytest

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=200,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--connect", action="store_true", help="test through a Spark Connect server")
    parser.addoption("--on-executors", action="store_true", help="never cluster on the driver")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "data" in item.fixturenames:
            item.add_marker("public_data")
        if item.get_closest_marker("public_data") or item.get_closest_marker("processes"):
            item.add_marker("slow")


@pytest.fixture(scope="session")
def data():
    if "SLABSCAN_DATA" not in os.environ:
        pytest.skip("SLABSCAN_DATA does not name the public data")
    return Path(os.environ["SLABSCAN_DATA"])


@pytest.fixture(scope="session")
def labelled(data):
    def load(name):
        table = np.loadtxt(data / "labelled" / f"{name}.csv", delimiter=",", skiprows=1)
        return table[:, :-1].copy(), table[:, -1]

    return load
