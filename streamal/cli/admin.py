"""`streamal status`, `pause`, `resume` and `forget`."""

import json
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamal.cli.options import (
    NOT_NEEDED,
    BootstrapServers,
    Config,
    ServiceName,
    printable,
    say,
    service_settings,
)

if TYPE_CHECKING:
    from streamal.engine.book import Book
    from streamal.engine.inputs import Command
    from streamal.settings import Settings

Wait = Annotated[
    float, typer.Option(min=0, metavar="SECONDS", help="How long to wait for the trainer.")
]
WAIT_SECONDS = 10.0


def register(app: typer.Typer) -> None:
    """Add the commands."""
    for command in (status, pause, resume, forget):
        app.command()(command)


def status(
    config: Config = None,
    name: ServiceName = None,
    bootstrap_servers: BootstrapServers = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one line of JSON.")] = False,
) -> None:
    """Show spend, pending requests and error."""
    settings = _settings(config, name, bootstrap_servers)
    from streamal.service.overview import describe, read_overview

    overview = read_overview(settings, time.time())
    if as_json:
        print(json.dumps(overview))
        return
    for title, text in describe(overview):
        print(printable(f"{title:<14}{text}"))


def pause(
    config: Config = None,
    name: ServiceName = None,
    bootstrap_servers: BootstrapServers = None,
    wait: Wait = WAIT_SECONDS,
) -> None:
    """Stop spending. Scoring and learning go on."""
    from streamal.engine.inputs import Pause

    if _send(_settings(config, name, bootstrap_servers), Pause(), wait):
        print("Paused. Answers to pending requests are still taken in.")


def resume(
    config: Config = None,
    name: ServiceName = None,
    bootstrap_servers: BootstrapServers = None,
    wait: Wait = WAIT_SECONDS,
) -> None:
    """Spend again after a pause."""
    from streamal.engine.inputs import Resume

    if _send(_settings(config, name, bootstrap_servers), Resume(), wait):
        print("Resumed.")


def forget(
    event: Annotated[str | None, typer.Option(metavar="ID", help="The event to erase.")] = None,
    labeller: Annotated[
        str | None, typer.Option(metavar="NAME", help="Whose votes to withdraw.")
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="WHEN", help='Only votes since then: "3d", or a date and time (UTC).'),
    ] = None,
    config: Config = None,
    name: ServiceName = None,
    bootstrap_servers: BootstrapServers = None,
    wait: Wait = WAIT_SECONDS,
) -> None:
    """Erase an event, or withdraw a labeller's votes.

    The model is refitted without them. What was spent stays on record.
    """
    from streamal.engine.inputs import ForgetEvent, ForgetLabeller

    labeller = labeller and labeller.strip()
    if bool(event) == bool(labeller) or (since is not None and not labeller):
        raise typer.BadParameter("give --event ID, or --labeller NAME and perhaps --since WHEN")
    start = 0.0 if since is None else _parse_since(since)
    settings = _settings(config, name, bootstrap_servers)
    if event and (book := _send(settings, ForgetEvent(event), wait)):
        note = "" if event in book.cases else " It had no label or request; check the id."
        print(f"Erased {event!r} from the examples, the checkpoint and the model.{note}")
    if labeller and (book := _send(settings, ForgetLabeller(labeller, start), wait)):
        ballots = (ballot for case in book.cases.values() for ballot in case.ballots)
        count = sum(b.counted and b.labeller == labeller and b.at >= start for b in ballots)
        print(f"Withdrew {count:,} of the votes of {labeller!r}.")


def _settings(config: Path | None, name: str | None, bootstrap_servers: str | None) -> "Settings":
    return service_settings(config, name, bootstrap_servers, defaults=NOT_NEEDED)


def _send(settings: "Settings", command: "Command", wait_seconds: float) -> "Book | None":
    """Return the book from before the command, or None if no trainer has carried it out yet."""
    from streamal.service.archive import Archive
    from streamal.service.commands import carried_out, send_commands

    with Archive(settings) as archive:
        book = archive.book() if "control" in archive.topics else archive.started_book()
        if carried_out(archive, send_commands(settings, [command]), wait_seconds):
            return book
    say("Queued: no trainer has confirmed it yet. A trainer that starts reads it before it spends.")
    return None


def _parse_since(text: str) -> float:
    from streamal.settings.values import parse_seconds

    try:
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except ValueError:
        pass
    try:
        # A bare number could be a year, a count of seconds or a Unix time.
        if text.strip()[-1:].isalpha():
            return time.time() - float(parse_seconds(text))
    except ValueError:
        pass
    raise typer.BadParameter(
        f'{text!r} is neither a duration such as "3d" nor a time such as "2027-01-03T10:00"',
        param_hint="--since",
    )
