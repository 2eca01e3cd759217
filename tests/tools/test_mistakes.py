"""A wrong flag, setting, file or address gives one line and a status, never a traceback."""

import shlex
import sys

import pytest

from tests.programs import free_port
from tests.service.registry import Registry
from tests.tools.reviews import refusal

FUNCTION = "label --function json:dumps"
BRIDGE = "bridge label-studio --url"
COMMANDS = ["check", "import rows.csv", "export labels", "export model", FUNCTION]


@pytest.fixture(autouse=True)
def _a_users_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    # These would otherwise take over the test process's logging and signals.
    monkeypatch.setattr("streamal.cli.labelling._run_as_service", lambda: None)
    monkeypatch.setenv("STREAMAL_CLASSES", "a,b")
    monkeypatch.setenv("STREAMAL_BUDGET", "100")
    monkeypatch.setenv("STREAMAL_KAFKA_BOOTSTRAP_SERVERS", f"127.0.0.1:{free_port()}")
    monkeypatch.setenv("STREAMAL_KAFKA_CONNECT_TIMEOUT", "200ms")
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", "hunter2")
    monkeypatch.delenv("LABEL_STUDIO_URL", raising=False)
    (tmp_path / "rows.csv").write_text("id,label,x.a,y.a\n1,a,1,2\n")
    (tmp_path / "typo.toml").write_text("clases = []")
    (tmp_path / "broken.py").write_text("def ask(:")
    (tmp_path / "empty").touch()


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", "check that a broker runs there"),
        ("--bootstrap-servers kafka://user:hunter2@127.0.0.1", "host:port"),
        ("--config missing.toml", "missing.toml"),
        ("--config typo.toml", "the nearest known one is 'classes'"),
        ("--name 'a b'", "name"),
        ("--nme x", "--nme"),
    ],
)
def test_any_command(capsys, command, flags, words):
    line = refusal(capsys, *shlex.split(f"{command} {flags}"))
    assert words in line
    assert "hunter2" not in line


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("check --sample 0", "--sample"),
        ("import", "FILE"),
        ("import missing.csv", "missing.csv: No such file"),
        ("import rows.csv --view a=x", "--view"),
        ("export", "Missing command"),
        ("export labels --format xlsx", "--format"),
        ("export labels labels.xlsx", "cannot write .xlsx"),
        ("label", "needs a terminal"),
        ("label --function absent:ask", "No module named 'absent'"),
        ("label --function broken.py:ask", "SyntaxError"),
        ("label --function json:absent", "absent"),
        ("label --function json", "MODULE:NAME"),
        (f"{FUNCTION} --concurrency 0", "--concurrency"),
        ("bridge label-studio", "--url"),
        (f"{BRIDGE} 127.0.0.1:8080", "must look like"),
        (f"{BRIDGE} http://127.0.0.1:99999", "must look like"),
        (f"{BRIDGE} http://127.0.0.1:CLOSED", "cannot reach Label Studio"),
        (f"{BRIDGE} OTHER", "does not answer as Label Studio does"),
        (f"{BRIDGE} OTHER --token-file missing", "missing: No such file"),
        (f"{BRIDGE} OTHER --token-file empty", "give a Personal Access Token"),
        (f"{BRIDGE} OTHER --poll-seconds nan", "--poll-seconds"),
    ],
)
def test_one_command(capsys, command, words):
    with Registry() as other:
        command = command.replace("CLOSED", str(free_port())).replace("OTHER", other.url)
        line = refusal(capsys, *shlex.split(command))
    assert words in line
    assert "hunter2" not in line


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (FUNCTION, "requests does not exist"),
        ("export labels", "never run"),
        ("export model", "never run"),
    ],
)
def test_a_misspelt_name(capsys, monkeypatch, broker, name, command, words):
    monkeypatch.delenv("STREAMAL_KAFKA_CONNECT_TIMEOUT")
    assert words in refusal(capsys, *command.split(), "--name", name, "--bootstrap-servers", broker)
