"""What every command shares."""

import os
import subprocess
import sys
from importlib.metadata import version

from tests.cli.commands import run

HEAVY = {"kafka", "msgspec", "numpy", "prometheus_client", "pydantic", "rich", "river", "scipy"}


def test_help_imports_nothing_heavy():
    code = "import sys; from streamal.cli import main; main(['--help']); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "replay" in done.stdout.partition("Commands:")[2]
    assert not HEAVY & set(done.stdout.splitlines()[-1].split())


def test_version(capfd):
    assert run(capfd, "--version") == (0, f"streamal {version('streamal')}\n", "")


def test_an_unknown_command_suggests_the_nearest(capfd):
    done = run(capfd, "reply")
    assert (done.status, done.err.count("\n")) == (2, 1)
    assert "'replay'" in done.err


def test_control_characters_in_a_message_stay_text(capfd):
    done = run(capfd, "replay", "a\x1b[2J\nb", "--budget", 1)
    assert done.err == "streamal: a\\x1b[2J\\nb: No such file or directory\n"


def test_a_closed_pipe_gives_one_line():
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "streamal", "--version"]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, text=True, check=False)
    os.close(writing)
    assert done.returncode == 141
    assert done.stderr == "streamal: the output was closed before the end\n"


def test_run_takes_the_text_model_as_replay_does(capfd, monkeypatch):
    started = []
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("streamal.service.log.start_logging", lambda _: None)
    monkeypatch.setattr("streamal.service.replica.run", lambda given, **_: started.append(given))
    assert run(capfd, "run", "--classes=a,b", "--budget=5", "--text-model=folder").status == 0
    assert started[0].text_model == "folder"
