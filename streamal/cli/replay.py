"""`streamal replay`."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streamal.cli.options import (
    Config,
    IdField,
    LabelField,
    Seed,
    TextModel,
    Views,
    option,
    parse_views,
    printable,
    say,
)
from streamal.cli.progress import progress
from streamal.cli.reading import SkipBadRows, read_file

if TYPE_CHECKING:
    from streamal.replay.recording import Recording
    from streamal.settings import Settings


def register(app: typer.Typer) -> None:
    app.command("replay")(replay)


def replay(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Labelled rows: JSON Lines or CSV, or gzipped.")
    ],
    budget: Annotated[str | None, option("B", "Answers to buy: 400, or 5% of the rows.")] = None,
    out: Annotated[
        Path | None, option("DIR", "Where to write requests, predictions, model and summary.")
    ] = None,
    compare: Annotated[
        bool, typer.Option("--compare", help="Also run baselines, and write a report.")
    ] = False,
    view: Views = None,
    label_field: LabelField = "label",
    id_field: IdField = None,
    skip_bad_rows: SkipBadRows = False,
    config: Config = None,
    seed: Seed = None,
    strategy: Annotated[
        str | None, option("NAME", "auto, contention, contention-agreement, margin or random.")
    ] = None,
    combiner: Annotated[str | None, option("NAME", "auto, and, or, or beta-test.")] = None,
    repeats: Annotated[str | None, option("NAME", "adaptive, certified, doubling or off.")] = None,
    text_model: TextModel = None,
    answer_delay: Annotated[
        int, option("EVENTS", "Each answer comes this many events late.", min=0)
    ] = 0,
    cost_per_answer: Annotated[float | None, option("PRICE", "The price of one answer.")] = None,
    compare_seeds: Annotated[int, option("N", "Runs of each method in --compare.", min=2)] = 5,
) -> None:
    """Try streamal on a labelled file, with no broker.

    The engine sees a row's label only once it has paid for it.
    """
    from streamal.replay.driver import NO_BUDGET, UNKNOWN_CLASSES, fit_budget, settings_for
    from streamal.replay.recording import Recording
    from streamal.settings import load_settings

    flags = {
        "budget": budget,
        "views": parse_views(view),
        "id_field": id_field,
        "seed": seed,
        "strategy": strategy,
        "combiner": combiner,
        "repeats": repeats,
        "text_model": text_model,
        "cost_per_answer": cost_per_answer,
    }
    draft = load_settings(config, flags | UNKNOWN_CLASSES, defaults=NO_BUDGET)
    fit_budget(draft, 1)  # refuse a missing budget before a long read
    rows = read_file(file, draft, label_field, skip_bad_rows=skip_bad_rows, needs_labels=True)
    recording = Recording(rows, str(file))
    settings = settings_for(recording, lambda base: load_settings(config, flags, defaults=base))
    for note in recording.notes():
        say(f"note: {note}")
    if compare:
        from streamal.replay.compare.trials import check_size

        check_size(recording, settings)
    summary = _play(recording, settings, answer_delay, out)
    if compare:
        _compare(recording, settings, summary, answer_delay, compare_seeds, out)
    if recording.has_text and not settings.text_model:
        install = "" if find_spec("onnxruntime") else "install the extra `text`, and "
        say(
            "note: the views hold text, so a pretrained model may save labels: "
            f"{install}add --text-model Xenova/all-MiniLM-L6-v2"
        )


def _play(
    recording: "Recording", settings: "Settings", delay: int, out: Path | None
) -> dict[str, Any]:
    from streamal.replay.driver import Replay
    from streamal.replay.output import Output
    from streamal.replay.summary import Hindsight, describe, summarise

    run = Replay(recording.play(), recording.labels, settings, delay)
    output = Output(out) if out else None
    hindsight = Hindsight(recording)
    with progress("Replaying", recording.rows) as done:
        for turn in run:
            if output:
                output.write(turn)
            hindsight.add(turn.predictions)
            done(run.rows)
    summary = summarise(recording, settings, run.status)
    if output:
        output.finish(run.loop.model, summary)
    for line in describe(summary):
        print(printable(line))
    if run.loop.model is None:
        say("note: no label was bought, so there is no model; raise --budget")
        return summary
    if summary["labels"] < len(settings.classes):
        say("note: fewer labels were bought than there are classes; raise --budget")
    if hindsight.judged:
        print(hindsight)
    return summary


def _compare(
    recording: "Recording",
    settings: "Settings",
    summary: dict[str, Any],
    delay: int,
    seeds: int,
    out: Path | None,
) -> None:
    from streamal.replay.compare import findings
    from streamal.replay.compare.page import page
    from streamal.replay.compare.trials import run_trials
    from streamal.replay.output import REPORT

    with progress("Comparing", 1) as done:
        trials = run_trials(recording, settings, seeds, answer_delay=delay, on_progress=done)
    html = page(trials, summary, Path(recording.source).name)
    report = out / REPORT if out else Path(f"streamal-{REPORT}")
    report.write_text(html, encoding="utf-8", errors="replace")
    print()
    for line in (*findings.verdicts(trials), *findings.warnings(trials)):
        print(printable(line))
    print(printable(f"Report:        {report}"))
