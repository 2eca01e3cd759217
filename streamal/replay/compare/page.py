"""The report: one HTML page that loads nothing and runs nothing."""

import json
from importlib.resources import files
from typing import Any
from xml.etree.ElementTree import Element, tostring

import numpy as np

from streamal.records import Bools, Event
from streamal.replay.compare import findings
from streamal.replay.compare.chart import chart, error_name, money
from streamal.replay.compare.markup import table, tag
from streamal.replay.compare.saving import Saving
from streamal.replay.compare.trials import STREAMAL, Trials
from streamal.replay.summary import interval_text
from streamal.views.events import readable

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_EXAMPLES, _EXAMPLE_CHARACTERS, _CLASSES_SHOWN = 5, 240, 30


def page(trials: Trials, summary: dict[str, Any], source: str) -> str:
    """The page for some trials, and the summary of the run over the whole file."""
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        Element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"streamal on {source}"),
        tag("style", (files(__package__) / "page.css").read_text(encoding="utf-8")),
    )
    rows = summary["events"]
    main = tag(
        "main",
        _opening(trials, rows, source),
        _curves(trials),
        _costs(trials, rows),
        _views(trials),
        _classes(trials),
        _method(trials, summary),
    )
    html = tag("html", head, tag("body", main), lang="en")
    return f"<!doctype html>\n{tostring(html, encoding='unicode', method='html')}\n"


def _opening(trials: Trials, rows: int, source: str) -> Element:
    savings = findings.savings(trials) if findings.has_learnt(trials) else {}
    cards = [_saving_card(method, saving) for method, saving in savings.items()]
    reached = f"{trials.errors[STREAMAL][:, -1].mean():.1%}"
    after = f"{error_name(trials).lower()} after {trials.answers[-1]:,} answers"
    cards.append(
        _card(reached, after, f"{trials.guessing:.1%} by always guessing one class", False)
    )
    about = f"{rows:,} rows, {len(trials.settings.classes)} classes"
    return tag(
        "header",
        tag("p", f"streamal on {source}: {about}", class_="kicker"),
        tag("h1", findings.headline(trials)),
        tag("div", *cards, class_="cards"),
        *(tag("p", text, class_="warning") for text in findings.warnings(trials)),
        *(tag("p", text) for text in findings.verdicts(trials)),
    )


def _saving_card(method: str, saving: Saving) -> Element:
    is_shown = saving.lower > 1
    title = f"{'saving' if is_shown else 'no saving shown'} over {method}"
    bounds = findings.bounds_text(saving).replace(" to ", "\u00a0to\u00a0")
    return _card(f"{saving.ratio:.1f}\u00d7", title, bounds, is_shown)


def _card(figure: str, title: str, detail: str, good: bool) -> Element:
    parts = tag("strong", figure), tag("span", title), tag("small", detail)
    return tag("div", *parts, class_="card good" if good else "card")


def _curves(trials: Trials) -> Element:
    price = trials.settings.cost_per_answer
    means = [errors.mean(0) for errors in trials.errors.values()]
    rows = (
        [f"{answers:,}", money(answers, price), *(f"{mean[point]:.1%}" for mean in means)]
        for point, answers in enumerate(trials.answers)
    )
    caption = f"Means over {trials.seeds} seeds, with 95% bands. An answer costs {price:g}."
    return _section(
        "What each answer buys",
        tag("figure", chart(trials), tag("figcaption", caption)),
        tag(
            "details",
            tag("summary", "As a table"),
            table(["Answers", "Cost", *trials.errors], rows),
        ),
    )


def _costs(trials: Trials, rows: int) -> Element:
    price, budget = trials.settings.cost_per_answer, int(trials.answers[-1])
    ways = [(method, budget, f"{e[:, -1].mean():.1%}") for method, e in trials.errors.items()]
    if trials.everything:
        floor = f"{trials.error_of(trials.everything):.1%}"
        ways.append(("training on every row of these streams", trials.stream_events, floor))
    ways.append(("labelling everything in the file, with no model", rows, "the labellers' own"))
    lines = ([way, f"{count:,}", money(count, price), error] for way, count, error in ways)
    return _section(
        "Against labelling everything", table(["", "Answers", "Cost", error_name(trials)], lines)
    )


def _views(trials: Trials) -> Element:
    name = error_name(trials)
    rows = [
        [v.name, f"{v.present:.0%}", f"{v.error:.1%}", f"{v.error_with_all:.1%}", f"{v.auc:.2f}"]
        for v in findings.view_strengths(trials)
    ]
    models = (trials.final, trials.everything or trials.final)
    rows.append(["both together", "", *(f"{trials.error_of(judged):.1%}" for judged in models), ""])
    head = ["View", "Present in", f"{name} at {trials.answers[-1]:,} answers", "With every label"]
    head.append("ROC AUC")
    return _section("The two views", table(head, rows), *_contention(trials))


def _contention(trials: Trials) -> list[Element]:
    if (found := findings.contention(trials)) is None:
        return []
    expansion = "unbounded" if found.expansion is None else f"{found.expansion:.1f}"
    text = tag(
        "p",
        "The views disagree on ",
        tag("strong", f"{found.disagree:.1%}"),
        f" of the rows, and agree on a wrong class on {found.agree_and_wrong:.1%}. ",
        "The ratio of the two, the measured expansion, is ",
        tag("strong", expansion),
        ". The higher it is, the more of the mistakes streamal can find by disagreement alone.",
    )
    scores, truth, _ = trials.final[0]
    classes = trials.settings.classes
    rows = [
        [_excerpt(trials.shown[row]), *(classes[c] for c in (*scores.view_labels[row], truth[row]))]
        for row in np.flatnonzero(scores.contended)[:_EXAMPLES]
    ]
    head = ["Rows on which they disagree", *trials.views, "Label"]
    return [text, table(head, rows, "examples")] if rows else [text]


def _excerpt(event: Event) -> Element:
    parts = readable(event)
    lines = []
    for name, value in list(parts.items())[:4]:
        fields = list(value.items()) if isinstance(value, dict) else [("", value)]
        is_lone_text = len(fields) == 1 and isinstance(fields[0][1], str)
        text = "; ".join(
            f"{key}: " * bool(key and not is_lone_text) + _plain(item) for key, item in fields
        )
        cut = text[:_EXAMPLE_CHARACTERS] + "\u2026" * (len(text) > _EXAMPLE_CHARACTERS)
        lines.append(tag("p", tag("b", name), " ", cut))
    return tag("div", *lines)


def _plain(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _classes(trials: Trials) -> Element:
    said = np.concatenate([judged.scores.labels for judged in trials.final])
    truth = np.concatenate([judged.truth for judged in trials.final])
    classes = trials.settings.classes
    commonest = np.argsort(-np.bincount(truth, minlength=len(classes)), kind="stable")
    rows = (
        [classes[c], *map(_share, (truth == c, truth[said == c] == c, said[truth == c] == c))]
        for c in commonest[:_CLASSES_SHOWN]
    )
    title = "By class" + f", for the {_CLASSES_SHOWN} commonest" * (len(classes) > _CLASSES_SHOWN)
    return _section(title, table(["Class", "Share of rows", "Precision", "Recall"], rows))


def _share(flags: Bools) -> str:
    return f"{flags.mean():.1%}" if len(flags) else "no data"


def _method(trials: Trials, summary: dict[str, Any]) -> Element:
    points = [
        f"For each of {trials.seeds} seeds, labelled rows were drawn at random from the file: "
        f"{trials.stream_events:,} as the stream, and {len(trials.shown):,} held out to judge by. "
        "Shuffling hides any drift in the file's own order.",
        "Random labelling and margin sampling have streamal's own features and learner, so those "
        "savings come from choosing and repeating alone. Every paid answer counts, and streamal "
        "pays for its audit and its repeats too.",
        "The script is what you might write instead: margin sampling on TF-IDF and scaled numbers, "
        "with logistic regression or, on a table and if it did better, a random forest. It has no "
        "pretrained model, takes each row's first answer, and never waits for one.",
        "A saving is the other method's answers over streamal's, at the lowest error that both "
        "reach. Its interval covers the seeds' luck on this file, and says nothing of other data.",
        "Predictions are judged by a row's label, or else its commonest answer. Mistakes in those "
        "count as the model's.",
    ]
    if trials.answers[-1] < summary["budget"]:
        points.append(
            f"The curves stop at {trials.answers[-1]:,} of the budget's {summary['budget']:,} "
            "answers, so that there are rows left to choose from and the runs stay short."
        )
    if audited := summary["audit"]["error"]:
        points.append(
            f"Over the whole file in its own order, streamal bought {summary['answers']:,} "
            f"answers, and its own audit put the error at {interval_text(**audited)}."
        )
    return _section("How this was measured", tag("ul", *(tag("li", text) for text in points)))


def _section(title: str, *content: Element) -> Element:
    return tag("section", tag("h2", title), *content)
