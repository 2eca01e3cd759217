"""What the commands share: their common options, and safe output."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from streamal.settings import Settings

# Stand-ins, for the commands that spend nothing and can do without the service's classes.
NOT_NEEDED = {"classes": ["no", "yes"], "budget": 0}

Config = Annotated[
    Path | None,
    typer.Option("--config", "-c", metavar="FILE", help="A TOML settings file."),
]
ServiceName = Annotated[
    str | None,
    typer.Option("--name", metavar="NAME", help="The service's name, which prefixes its topics."),
]
BootstrapServers = Annotated[
    str | None,
    typer.Option("--bootstrap-servers", metavar="HOST:PORT", help="Kafka brokers, with commas."),
]
Seed = Annotated[
    int | None, typer.Option("--seed", metavar="N", help="Seeds every random choice [default: 0].")
]
Views = Annotated[
    list[str] | None,
    typer.Option(
        "--view",
        metavar="NAME=FIELD,...",
        help="The fields of one view, for flat rows. Give it twice.",
    ),
]
IdField = Annotated[
    str | None,
    typer.Option("--id-field", metavar="FIELD", help="The field that holds the id [default: id]."),
]
TextModel = Annotated[
    str | None,
    typer.Option(
        "--text-model",
        metavar="NAME",
        help="A pretrained text model: a Hugging Face name or a folder.",
    ),
]
LabelField = Annotated[
    str, typer.Option("--label-field", metavar="FIELD", help="The field that holds the label.")
]


def option(metavar: str, text: str, **limits: Any) -> Any:
    """An option that is named after its parameter."""
    return typer.Option(metavar=metavar, help=text, **limits)


def service_settings(
    config: Path | None,
    name: str | None,
    bootstrap_servers: str | None,
    *,
    defaults: Mapping[str, Any] | None = None,
    **flags: Any,
) -> "Settings":
    """The settings of a command that talks to Kafka. A flag that is None was not given."""
    from streamal.settings import load_settings

    kafka = {"bootstrap_servers": bootstrap_servers, **flags.pop("kafka", {})}
    return load_settings(config, {"name": name, "kafka": kafka, **flags}, defaults=defaults)


def parse_views(flags: list[str] | None) -> dict[str, str] | None:
    """Turn the `--view` flags into the `views` setting."""
    if not flags:
        return None
    parts = [flag.partition("=") for flag in flags]
    views = {name.strip(): fields for name, _, fields in parts if name.strip() and fields.strip()}
    if len(views) != 2 or len(flags) != 2:
        raise typer.BadParameter(
            "give it twice, as in --view title=summary --view body=text,stars", param_hint="--view"
        )
    return views


def counted(count: int, noun: str) -> str:
    """Such as "1 event" or "3,000 events"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def printable(text: str) -> str:
    """Escape line breaks and control characters, so that users' text cannot drive a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def say(text: str) -> None:
    """Tell the user one line on standard error, which keeps standard output for results."""
    print(printable(text), file=sys.stderr)
