import pytest

from streamal.cli import main
from streamal.settings.loading import make_settings
from tests.service.daemon import Replica, variables
from tests.service.plain import CLASSES


@pytest.fixture
def settings(broker, name):
    kafka = {"bootstrap_servers": broker, "partitions": 2, "connect_timeout": 60}
    return make_settings({"name": name, "classes": CLASSES, "budget": "20%", "kafka": kafka})


@pytest.fixture
def start(broker, name, tmp_path):
    """Starts replicas of this test's service, and kills those that are left."""
    replicas = []

    def start(*options, **settings):
        log_file = tmp_path / f"replica-{len(replicas)}.log"
        replicas.append(Replica(log_file, variables(broker, name, **settings), *options))
        return replicas[-1]

    yield start
    for replica in replicas:
        replica.kill()


@pytest.fixture
def command(broker, name, capsys):
    """Runs a command on this test's service, and gives its output."""

    def command(*arguments, status=0):
        code = main([*arguments, "--name", name, "--bootstrap-servers", broker])
        output = capsys.readouterr()
        assert code == status, output.err
        return output.out + output.err

    return command
