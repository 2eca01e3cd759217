"""`streamal check`."""

from typing import Annotated

import typer

from streamal.cli.options import (
    BootstrapServers,
    Config,
    ServiceName,
    option,
    printable,
    service_settings,
)
from streamal.errors import StreamalError


def register(app: typer.Typer) -> None:
    app.command("check")(check)


def check(
    config: Config = None,
    name: ServiceName = None,
    bootstrap_servers: BootstrapServers = None,
    sample: Annotated[int, option("N", "Events to try the views on.", min=1, max=100_000)] = 500,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on a warning too.")] = False,
) -> None:
    """Try the settings, broker, topics and views.

    It creates nothing and spends nothing, and is safe beside a running service.
    """
    settings = service_settings(config, name, bootstrap_servers)
    from streamal.tools.check import run_checks

    warnings = 0
    for about, text in run_checks(settings, sample):
        warnings += about == "warning"
        print(printable(f"{about:<10}{text}"), flush=True)
    if warnings and strict:
        raise StreamalError(f"--strict allows no warning, and there are {warnings}")
    print(f"Ready to run. Warnings: {warnings}.")
