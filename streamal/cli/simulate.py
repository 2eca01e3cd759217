"""`streamal simulate`."""

import signal
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamal.cli.options import (
    NOT_NEEDED,
    BootstrapServers,
    Config,
    LabelField,
    Seed,
    ServiceName,
    counted,
    option,
    say,
    service_settings,
)
from streamal.cli.progress import progress
from streamal.cli.reading import SkipBadRows, read_file
from streamal.errors import StreamalError

if TYPE_CHECKING:
    from streamal.replay.simulator import Source
    from streamal.settings import Settings


def register(app: typer.Typer) -> None:
    app.command("simulate")(simulate)


def simulate(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="Labelled rows; else made-up events.")
    ] = None,
    config: Config = None,
    name: ServiceName = None,
    bootstrap_servers: BootstrapServers = None,
    rate: Annotated[float, option("N", "Events a second.", min=0.01, max=1e9)] = 50,
    events: Annotated[int | None, option("N", "Send no more than this many.", min=0)] = None,
    seconds: Annotated[float | None, option("S", "Stop after this long.", min=0.01)] = None,
    text: Annotated[bool, typer.Option("--text", help="Make up texts, not numbers.")] = False,
    noise: Annotated[float, option("SHARE", "Wrong answers, on average.", min=0, max=0.5)] = 0.1,
    answer_seconds: Annotated[float, option("S", "How long an answer takes.", min=0)] = 0,
    answers: Annotated[bool, typer.Option(help="Answer the requests, or leave them.")] = True,
    linger: Annotated[
        float, option("S", "Once all is sent, stop after this long with no request.", min=0)
    ] = 15,
    label_field: LabelField = "label",
    skip_bad_rows: SkipBadRows = False,
    seed: Seed = None,
) -> None:
    """Feed a broker with events, and answer the requests.

    This is for trials. It answers only about its own events, as labellers named sim-*.
    """
    from streamal.replay.simulator import Plan, Simulator

    settings = service_settings(config, name, bootstrap_servers, defaults=NOT_NEEDED, seed=seed)
    if file:
        source = _recorded(file, settings, label_field, skip_bad_rows, answers)
    else:
        source = _made_up(settings, text)
    plan = Plan(rate, events, seconds, noise, answer_seconds, answers, linger)
    simulator = Simulator(settings, source, plan)
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    say(f"Sending {rate:g} events a second to {simulator.topics['events'].name}. Ctrl-C stops.")
    with progress("Simulating", events) as done:
        for _ in simulator.run(stop):
            done(simulator.sent)
    print(f"Sent {counted(simulator.sent, 'event')} and {counted(simulator.answered, 'answer')}.")


def _recorded(
    file: Path, settings: "Settings", label_field: str, skip_bad_rows: bool, answers: bool
) -> "Source":
    from streamal.replay.recording import Recording
    from streamal.replay.simulator import Recorded

    rows = read_file(file, settings, label_field, skip_bad_rows=skip_bad_rows, needs_labels=answers)
    recording = Recording(rows, str(file))
    for note in recording.notes(of_labels=answers):
        say(f"note: {note}")
    return Recorded(recording, settings)


def _made_up(settings: "Settings", text: bool) -> "Source":
    from streamal.replay.simulator import MadeUp
    from streamal.replay.synthetic import numeric_stream, text_stream

    if settings.views:
        raise StreamalError("made-up events have none of the fields in [views]; give a FILE")
    classes, seed = settings.classes, settings.seed
    stream = text_stream if text else numeric_stream
    return MadeUp(stream(None, classes=classes, seed=seed), classes)
