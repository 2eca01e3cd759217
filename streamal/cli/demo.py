"""`streamal demo`."""

import sys
import textwrap
import time
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated

import typer

from streamal.cli.options import Seed, option
from streamal.cli.progress import progress
from streamal.errors import SettingsError

if TYPE_CHECKING:
    from streamal.replay.recording import Recording
    from streamal.service.metrics import Metrics
    from streamal.settings import Settings

_SEEDS = 4


def register(app: typer.Typer) -> None:
    app.command("demo")(demo)


def demo(
    seconds: Annotated[float, option("S", "How long the stream lasts.", min=0, max=86_400)] = 10,
    port: Annotated[int, option("N", "The port of /metrics.", min=0, max=65_535)] = 9480,
    seed: Seed = None,
) -> None:
    """Watch the whole service work, with no broker.

    It learns a real data set from simulated labellers, then compares itself with random labelling.
    """
    from streamal.replay.demo import ABOUT, load
    from streamal.service.metrics import Metrics

    _print(ABOUT)
    recording, settings = load(seed or 0)
    metrics = Metrics(settings)
    with ExitStack() as stack:
        print(_serve(stack, metrics, port), end="\n\n", flush=True)
        _play(recording, settings, metrics, seconds)
        _compare(recording, settings)
    print("\nNext, try your own labelled file: streamal replay FILE --budget 400 --compare")


def _serve(stack: ExitStack, metrics: "Metrics", port: int) -> str:
    from streamal.service.probes import serve
    from streamal.settings.schema import MetricsSettings

    for choice in (port, 0):
        try:
            url = stack.enter_context(serve(MetricsSettings(port=choice), metrics.registry))
        except SettingsError:
            continue
        return f"Metrics: {url}/metrics" + f" (port {port} is taken)" * (choice != port)
    return "No port is free for /metrics."


def _play(recording: "Recording", settings: "Settings", metrics: "Metrics", seconds: float) -> None:
    from rich.live import Live

    from streamal.replay.demo import View
    from streamal.replay.driver import Replay
    from streamal.replay.summary import Hindsight, describe, summarise

    run = Replay(recording.play(), recording.labels, settings)
    view, hindsight = View(recording, run), Hindsight(recording)
    started = time.monotonic()
    with ExitStack() as stack:
        live = stack.enter_context(Live(refresh_per_second=8)) if sys.stdout.isatty() else None
        for turn in run:
            hindsight.add(turn.predictions)
            status = run.status
            metrics.events, metrics.contended = run.loop.events, run.loop.contended
            metrics.model_version = status.model_version
            metrics.observe(run.loop.latencies)
            run.loop.latencies.clear()
            metrics.lead(status)
            if live:
                view.add(turn)
                live.update(view.render(status))
            time.sleep(max(0.0, started + seconds * run.rows / recording.rows - time.monotonic()))
    print(*describe(summarise(recording, settings, run.status)), hindsight, sep="\n", flush=True)


def _compare(recording: "Recording", settings: "Settings") -> None:
    from streamal.replay.compare import findings
    from streamal.replay.compare.trials import RANDOM, STREAMAL, run_trials

    with progress("Comparing with random labelling", 1) as done:
        methods = (STREAMAL, RANDOM)
        trials = run_trials(
            recording, settings, _SEEDS, methods=methods, references=False, on_progress=done
        )
    print(f"\nError on held-out rows, with the same learner and labellers (mean of {_SEEDS} runs):")
    print(f"  {'answers':18}" + "".join(f"{n:6}" for n in trials.answers))
    for method, errors in trials.errors.items():
        print(f"  {method:18}" + "".join(f"{e:6.1%}" for e in errors.mean(0)))
    print()
    for line in findings.verdicts(trials) or [findings.headline(trials)]:
        _print(line)


def _print(text: str) -> None:
    print(textwrap.fill(text, 80), flush=True)
