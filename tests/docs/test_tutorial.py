"""The README's and the tutorial's commands, run as they are printed."""

import csv
import json
import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.labellers.screen import Terminal
from tests.programs import ROOT, background, wait_for


def steps(page):
    """Each shell command, and each other block whole."""
    for language, block in re.findall(r"```(\w+)\n(.*?)```", (ROOT / page).read_text(), re.S):
        for step in block.splitlines() if language == "sh" else [block]:
            yield language, step


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


def shell(line):
    if line.startswith("make "):  # this run is inside one, with its own broker and environment
        return run("make", "--dry-run", "-C", ROOT, shlex.split(line, comments=True)[1])
    return run("bash", "-c", line)


@pytest.fixture
def clone(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / ".venv").symlink_to(sys.prefix)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_readme(clone):
    for _, line in steps("README.md"):
        shell(line)
    assert json.loads((clone / "results/summary.json").read_text())["answers"] == 100


def label_twenty(flags):
    with Terminal(flags[: flags.index("--labeller")], flags[-1]) as terminal:
        for left in range(20, 0, -1):
            screen = terminal.sees("[1] keep", f"{20 - left} answered" if left < 20 else "open")
            terminal.press("2" if re.search("too |flimsy|itchy|torn|baggy", screen) else "1")
        terminal.sees("20 answered")
        assert terminal.quit() == 0


def labelled():
    return len(run("streamal", "export", "labels", "--config", "streamal.toml").splitlines())


def test_the_tutorial(clone, broker, name, monkeypatch):
    monkeypatch.setenv("STREAMAL_KAFKA_BOOTSTRAP_SERVERS", broker)
    monkeypatch.setenv("STREAMAL_NAME", name)
    monkeypatch.setenv("STREAMAL_METRICS_PORT", "0")
    printed = {}
    with ExitStack() as stack:
        for language, step in steps("docs/tutorial.md"):
            words = step.split()
            if language == "toml":
                (clone / "streamal.toml").write_text(step)
            elif language == "python":
                assert run("python", "-c", step) == "return\n"
            elif words[-1] == "&":
                stack.enter_context(background(["bash", "-c", step[:-1]], clone / "shell.log"))
                log = clone / "streamal.log"
                wait_for(lambda log=log: log.exists() and '"ready"' in log.read_text(), "the start")
            elif words[1] == "label":
                label_twenty(words[2:])
            else:
                printed[words[1]] = shell(step)
                if words[1] == "import":
                    wait_for(lambda: labelled() >= 200, "the imported labels")
    assert "<svg" in (clone / "results/report.html").read_text()
    assert "Ready to run" in printed["check"]
    with (clone / "labels.csv").open(encoding="utf-8-sig") as file:
        assert sum('"ann"' in row["votes"] for row in csv.DictReader(file)) == 20
    assert len((clone / "predictions.jsonl").read_text().splitlines()) == 3000
