"""Gather the commands, and turn whatever the user can mend into one line and a status."""

import importlib
import io
import os
import pkgutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from streamal.cli.options import say
from streamal.errors import StreamalError

# The order of `--help`: from a first try to running a service.
_ORDER = "demo replay predict check run status pause resume label bridge simulate import export"
# The matrices are small, so threads cost more than they save, and they change the rounding.
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
_INTERRUPTED = 130
_PIPE_CLOSED = 141


class _Commands(typer.core.TyperGroup):
    def list_commands(self, ctx: object) -> list[str]:
        rank = {name: index for index, name in enumerate(_ORDER.split())}
        return sorted(self.commands, key=lambda name: rank.get(name, len(rank)))


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = _run(list(sys.argv[1:] if arguments is None else arguments) or ["--help"])
        sys.stdout.flush()
    except typer.TyperException as error:
        return _fail(error.format_message(), error.exit_code)
    except StreamalError as error:
        return _fail(str(error))
    except (KeyboardInterrupt, typer.Abort):
        return _fail("interrupted", _INTERRUPTED)
    except BrokenPipeError:
        # Python flushes once more as it exits, which would fail in the same way.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _fail("the output was closed before the end", _PIPE_CLOSED)
    except OSError as error:
        cause = error.strerror or str(error)
        return _fail(f"{error.filename}: {cause}" if error.filename else cause)
    return status


def build_app() -> typer.Typer:
    """The application, with the commands of every module here that has a `register`."""
    app = typer.Typer(
        cls=_Commands,
        callback=_root,
        add_completion=False,
        rich_markup_mode=None,  # importing rich would double the time of `--help`
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for found in pkgutil.iter_modules([str(Path(__file__).parent)], "streamal.cli."):
        if register := getattr(importlib.import_module(found.name), "register", None):
            register(app)
    return app


def _run(arguments: list[str]) -> int:
    # Not `command.main`, which would hide a closed pipe and print usage errors on several lines.
    command = typer.main.get_command(build_app())
    try:
        with command.make_context("streamal", arguments) as context:
            command.invoke(context)
    except typer.Exit as stop:
        return stop.exit_code
    return 0


def _fail(message: str, status: int = 1) -> int:
    say(f"streamal: {message}")
    return status


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"streamal {version('streamal')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Active learning on Kafka: pay only for the labels that teach the most."""
