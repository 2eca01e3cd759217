"""`streamal run`."""

import signal
import sys
from typing import Annotated, Literal

import typer

from streamal.cli.options import BootstrapServers, Config, ServiceName, TextModel, service_settings


def register(app: typer.Typer) -> None:
    """Add the command."""
    app.command("run")(run)


def run(
    config: Config = None,
    name: ServiceName = None,
    bootstrap_servers: BootstrapServers = None,
    classes: Annotated[
        str | None, typer.Option(metavar="A,B,...", help="The labels that an event can have.")
    ] = None,
    budget: Annotated[
        str | None,
        typer.Option(metavar="LIMIT", help='The ceiling on requests: "500/day", "2%" or "2000".'),
    ] = None,
    text_model: TextModel = None,
    metrics_port: Annotated[
        int | None, typer.Option(metavar="PORT", help="For /metrics, /healthz and /readyz.")
    ] = None,
    accept_gap: Annotated[
        bool, typer.Option("--accept-gap", help="Go on although stored records have been lost.")
    ] = False,
    log_level: Annotated[
        Literal["debug", "info", "warning"],
        typer.Option(help="`debug` adds the Kafka client's own lines."),
    ] = "info",
) -> None:
    """Run one replica of the service on Kafka.

    Start as many as the stream needs. They share the events, and one of them is the trainer.
    """
    # The imports take a moment, and a container's first process ignores signals it doesn't handle.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    settings = service_settings(
        config,
        name,
        bootstrap_servers,
        classes=classes,
        budget=budget,
        text_model=text_model,
        metrics={"port": metrics_port},
    )
    from streamal.service import log, replica

    log.start_logging(log_level)
    replica.run(settings, accept_gap=accept_gap)
