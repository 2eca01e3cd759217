"""`streamal label` and `streamal bridge`."""

import getpass
import os
import signal
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streamal.cli.options import (
    NOT_NEEDED,
    BootstrapServers,
    Config,
    ServiceName,
    option,
    say,
    service_settings,
)
from streamal.errors import StreamalError

if TYPE_CHECKING:
    from streamal.settings import Settings

TOKEN_VARIABLE = "LABEL_STUDIO_API_KEY"


def register(app: typer.Typer) -> None:
    app.command("label")(label)
    bridge = typer.Typer(
        help="Carry requests to a labelling tool, and back.", rich_markup_mode=None
    )
    bridge.command("label-studio")(label_studio)
    app.add_typer(bridge, name="bridge")


def label(
    labeller: Annotated[
        str | None,
        typer.Option(
            "--labeller", metavar="NAME", help="Who answers [default: your login, or the function]."
        ),
    ] = None,
    function: Annotated[
        str | None,
        typer.Option(metavar="MODULE:NAME", help="Answer with this Python function instead."),
    ] = None,
    concurrency: Annotated[
        int, typer.Option(min=1, max=1000, metavar="N", help="Calls of the function at once.")
    ] = 4,
    retries: Annotated[
        int, typer.Option(min=0, metavar="N", help="Further tries after a call fails.")
    ] = 3,
    show_errors: Annotated[
        bool, typer.Option("--show-errors", help="Log exceptions' text, which may hold secrets.")
    ] = False,
    config: Config = None,
    name: ServiceName = None,
    bootstrap_servers: BootstrapServers = None,
) -> None:
    """Answer requests in the terminal, or with a function.

    Any number of people and functions can do so at once.
    """
    from streamal.engine.answers import labeller_name

    settings = service_settings(config, name, bootstrap_servers, defaults=NOT_NEEDED)
    if function is None:
        _label_by_hand(settings, labeller_name(labeller) or _login())
        return
    from streamal.labellers.function import serve

    serve(
        _load_function(function),
        settings,
        labeller=labeller,
        concurrency=concurrency,
        retries=retries,
        show_errors=show_errors,
        stop=_run_as_service(),
    )


def label_studio(
    url: Annotated[
        str,
        typer.Option(
            "--url", envvar="LABEL_STUDIO_URL", metavar="URL", help="The server's address."
        ),
    ],
    token_file: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help=f"Holds a Personal Access Token; else {TOKEN_VARIABLE}."),
    ] = None,
    poll_seconds: Annotated[float, option("S", "The pause between looks.", min=0.1, max=10)] = 2.0,
    config: Config = None,
    name: ServiceName = None,
    bootstrap_servers: BootstrapServers = None,
) -> None:
    """Offer requests as tasks in Label Studio.

    The project is created on the first run.
    """
    from streamal.labellers.label_studio.bridge import run_bridge
    from streamal.labellers.label_studio.client import LabelStudio

    settings = service_settings(config, name, bootstrap_servers, defaults=NOT_NEEDED)
    if token_file:
        token = token_file.read_text(encoding="utf-8-sig", errors="replace")
    else:
        token = os.environ.get(TOKEN_VARIABLE, "")
    if not token.strip():
        raise StreamalError(f"give a Personal Access Token in {TOKEN_VARIABLE} or --token-file")
    run_bridge(settings, LabelStudio(url, token.strip()), poll_seconds, _run_as_service())


def _label_by_hand(settings: "Settings", labeller: str) -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise StreamalError("label needs a terminal; to answer from a program, use --function")
    from streamal.labellers.desk import Desk
    from streamal.labellers.session import Session
    from streamal.labellers.terminal import label_in_terminal

    with Desk(settings) as desk:
        session = Session(desk, labeller)
        label_in_terminal(session, settings.name)
    say(f"{labeller} answered {session.screen.answered}.")


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        raise StreamalError("say who you are with --labeller") from None


def _load_function(spec: str) -> Any:
    import pkgutil

    sys.path.insert(0, "")  # as `python -m` does, so that a file in this folder is found
    try:
        function = pkgutil.resolve_name(spec.replace(".py:", ":").replace("/", ".").lstrip("."))
    except Exception as error:  # whatever the user's module raises
        raise StreamalError(
            f"cannot load --function {spec}: {type(error).__name__}: {error}"
        ) from None
    if not callable(function):
        raise StreamalError(f"--function {spec} is not a function; write it as MODULE:NAME")
    return function


def _run_as_service() -> threading.Event:
    """Start logging. The first signal sets the event, and a second ends the process at once."""
    from streamal.service.log import start_logging

    def request_stop(number: int, _frame: object) -> None:
        stop.set()
        signal.signal(number, signal.SIG_DFL)

    start_logging()
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, request_stop)
    return stop
