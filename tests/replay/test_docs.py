"""The code in docs/python.md and docs/replay.md runs as printed."""

import csv
import re
import shlex
from pathlib import Path

from streamal.cli import main
from streamal.replay.synthetic import text_stream
from tests.programs import ROOT


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def test_the_python_page(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for block in blocks("python.md", "python"):
        exec(block, {})
    assert capsys.readouterr().out == "true\n"


def test_the_replay_page(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    with Path("reviews.csv").open("w", newline="") as file:
        file.write(*blocks("replay.md", "csv"))
        rows = text_stream(150, classes=["keep", "return"])
        csv.writer(file).writerows([r["id"], *r["views"].values(), 3, r["label"]] for r in rows)
    for line in "".join(blocks("replay.md", "sh")).replace("\\\n", "").splitlines():
        command, _, target = line.partition(" > ")
        assert main(shlex.split(command)[1:]) == 0
        Path(target or "printed").write_text(capfd.readouterr().out)
    assert len(Path("predictions.jsonl").read_text().splitlines()) == 152
    assert "margin sampling" in Path("results/report.html").read_text(encoding="utf-8")
