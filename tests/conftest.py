"""One real broker for the whole run, and a fresh service name for each test."""

import os
import uuid

import pytest

from tests.broker import Cluster

# As the command line does, before numpy loads: threads change the rounding, and spin under load.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")


@pytest.fixture(scope="session")
def broker():
    """The bootstrap servers: those of TEST_KAFKA_BOOTSTRAP, else of a broker started here."""
    if running := os.environ.get("TEST_KAFKA_BOOTSTRAP"):
        yield running
        return
    with Cluster() as cluster:
        yield cluster.bootstrap_servers


@pytest.fixture
def name():
    """A service name that no other test has, and so fresh topics and groups."""
    return f"test-{uuid.uuid4().hex[:12]}"


@pytest.fixture(autouse=True)
def _no_settings_from_the_shell(monkeypatch):
    for variable in [variable for variable in os.environ if variable.startswith("STREAMAL_")]:
        monkeypatch.delenv(variable)
