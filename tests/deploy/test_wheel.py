"""The other tests run the checkout, so only this one notices a file that the wheel lacks."""

import os
import subprocess
import sys

from tests.programs import ROOT


def test_an_installed_copy_writes_a_report(tmp_path):
    site, reviews = tmp_path / "site", tmp_path / "reviews.csv"

    def run(*words):
        environment = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.check_output(words, cwd=tmp_path, env=environment, text=True)

    python = sys.executable
    run(python, "-m", "uv", "pip", "install", "-p", python, "--no-deps", "--target", site, ROOT)
    assert run(python, "-c", "import streamal; print(streamal.__file__)").startswith(str(site))

    rows = run(python, ROOT / "examples" / "make_reviews.py").splitlines(keepends=True)
    reviews.write_text("".join(rows[:300]))
    views = ["--view", "title=summary", "--view", "body=text"]
    run(site / "bin" / "streamal", "replay", reviews, *views, "--budget=10", "--compare", "--out=.")
    style = (ROOT / "streamal" / "replay" / "compare" / "page.css").read_text()
    assert style.splitlines()[1] in (tmp_path / "report.html").read_text()
