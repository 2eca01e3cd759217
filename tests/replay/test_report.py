"""The page of `replay --compare`, in a real browser."""

import random
import re

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from streamal.cli import main
from streamal.records import Event
from streamal.replay.compare import findings, script
from streamal.replay.compare.page import page as page_for
from streamal.replay.compare.trials import MAX_ROWS, RANDOM, STREAMAL, run_trials
from streamal.replay.driver import prepare
from streamal.replay.synthetic import numeric_stream, text_stream
from tests.cli.commands import write_rows
from tests.programs import debian

CLASSES = ("<script>window.ran = 1</script>", '"><img src=x onerror="window.ran = 1">')
NOTE = "</td></table><b id=injected>&amp;</b>"
NOISE = "<i>noise</i>"


def rows_with_a_useless_view():
    noise = (row["views"]["left"] for row in numeric_stream(None, features=2, seed=9))
    for row in numeric_stream(600, classes=CLASSES, features=3, separation=3):
        yield {**row, "views": {"good": row["views"]["left"], NOISE: {"a": NOTE, **next(noise)}}}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    file = write_rows(folder / "<u>rows.jsonl", rows_with_a_useless_view())
    options = ["--budget", "30", "--cost-per-answer", "0.25", "--compare", "--compare-seeds", "3"]
    assert main(["replay", str(file), *options, "--out", str(folder)]) == 0
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=debian("chromium"))
        page = browser.new_page()
        page.fetched, page.complaints = [], []
        page.on("request", lambda request: page.fetched.append(request.url))
        page.on("console", lambda message: page.complaints.append(message.text))
        page.goto((folder / "report.html").as_uri())
        yield page
        browser.close()


def test_the_page_is_self_contained(report):
    assert report.fetched == [report.url]
    assert report.complaints == []


def test_the_plot_draws_each_method_against_answers_and_money(report):
    for method in ("streamal", "random labelling", "margin sampling", "a scikit-learn script"):
        line = report.locator(f'svg [data-method="{method}"] polyline')
        assert line.bounding_box()["width"] > 500
    assert {"30", "7.50"} <= set(report.locator("svg > text").all_text_contents())
    assert not report.locator("details table").is_visible()
    report.get_by_text("As a table").click()
    assert report.locator("details tbody tr").last.inner_text().split()[:2] == ["30", "7.50"]


def test_the_page_gives_the_saving_the_costs_and_the_views(report):
    assert report.locator(".card", has_text="95% interval").count() == 3
    assert report.locator(".card", has_text=re.compile("saving (shown )?over")).count() == 3
    assert "150.00" in report.locator("tr", has_text="labelling everything").inner_text()
    assert report.get_by_text("the measured expansion").is_visible()
    useless = report.locator(".warning", has_text="useless").all_inner_texts()
    assert [NOISE in text for text in useless] == [True]


def test_markup_in_names_and_events_stays_text(report):
    text = report.locator("body").inner_text()
    assert all(words in text for words in (*CLASSES, NOTE, NOISE, "<u>rows.jsonl"))
    assert report.locator("script, img, i, u, #injected").count() == 0
    assert report.evaluate("window.ran") is None


def test_the_page_fits_a_phone(report):
    report.set_viewport_size({"width": 390, "height": 800})
    width = report.evaluate("document.documentElement.scrollWidth")
    report.set_viewport_size({"width": 1280, "height": 720})
    assert width <= 390


def test_labels_that_cannot_be_learnt_give_no_saving():
    rng = random.Random(0)
    rows = [{**row, "label": rng.choice("ab")} for row in numeric_stream(900, features=2)]
    trials = run_trials(*prepare(rows, 12), 2, methods=(STREAMAL, RANDOM))
    assert findings.headline(trials).startswith("No saving")
    assert findings.verdicts(trials) == []
    assert "hardly better than chance" in findings.warnings(trials)[0]


def test_a_method_shows_no_saving_over_itself():
    same = prepare(numeric_stream(300), 12, strategy="random", repeats="off", audit_share=0)
    trials = run_trials(*same, 2, methods=(STREAMAL, RANDOM), references=False)
    assert findings.headline(trials) == "No saving was shown over random labelling"


def test_the_page_repeats_neither_a_price_of_one_nor_a_lone_fields_name():
    rows = [
        {**row, "views": {name: {"column": text} for name, text in row["views"].items()}}
        for row in text_stream(300)
    ]
    trials = run_trials(*prepare(rows, 12), 2, methods=(STREAMAL,), references=False)
    html = page_for(trials, {"events": 300, "budget": 12, "audit": {"error": None}}, "rows")
    assert ">Answers</text>" in html
    assert ">Cost</text>" not in html
    assert "<b>title</b>" in html
    assert "column: " not in html


def test_a_large_file_is_sampled_from_its_labelled_rows(monkeypatch):
    monkeypatch.setattr("streamal.replay.compare.trials.MAX_ROWS", MAX_ROWS // 80)
    rows = [{**r, "label": None} if n % 2 else r for n, r in enumerate(numeric_stream(1000))]
    trials = run_trials(*prepare(rows, 900), 2, methods=(STREAMAL,), references=False)
    assert (trials.stream_events, len(trials.shown), trials.answers[-1]) == (70, 30, 35)
    numbers = [int(event.id[1:]) for event in trials.shown]
    assert max(numbers) > 500
    assert not any(number % 2 for number in numbers)


@pytest.mark.parametrize("stream", [numeric_stream, text_stream])
def test_the_script_is_a_real_rival_and_pays_for_what_it_learns(stream):
    rows = list(stream(700))
    truth = np.array([row["label"] == "yes" for row in rows], int)
    x = script.features([Event(row["id"], row["views"]) for row in rows])
    asked = []

    def ask(row):
        asked.append(row)
        return truth[row]

    classifier = script.classifiers(x, noisy=False)[0]
    runs = script.sample_by_margin(
        classifier, x[:500], x[500:], ask, np.array([10, 60]), np.ones(2)
    )
    next(runs)
    assert len(asked) == 10
    assert max(asked) < 500 / 6
    assert np.mean(next(runs) != truth[500:]) < 0.1
    assert len(set(asked)) == len(asked) == 60


def test_the_script_takes_any_json():
    views = [{"a": "!? ?", "b": {"n": 10**400, "tags": ["x"], "o": {"k": None}}}, {"a": [1, None]}]
    x = script.features([Event("", view) for view in (*views, {"b": {"n": "字"}}, {})])
    assert x.shape[0] == 4
    assert np.isfinite(x.data).all()
