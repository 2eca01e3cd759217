"""`streamal import` and `streamal export`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from streamal.cli.admin import WAIT_SECONDS, Wait
from streamal.cli.options import (
    NOT_NEEDED,
    BootstrapServers,
    Config,
    IdField,
    LabelField,
    ServiceName,
    Views,
    counted,
    parse_views,
    say,
    service_settings,
)
from streamal.cli.progress import progress
from streamal.cli.reading import SkipBadRows
from streamal.errors import StreamalError


class Format(StrEnum):
    jsonl = "jsonl"
    csv = "csv"


def register(app: typer.Typer) -> None:
    app.command("import")(import_labels)
    export = typer.Typer(help="Write out a service's labels or its model.", rich_markup_mode=None)
    export.command("labels")(export_labels)
    export.command("model")(export_model)
    app.add_typer(export, name="export")


def import_labels(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="JSON Lines or CSV; - for standard input.")
    ],
    label_field: LabelField = "label",
    labeller: Annotated[
        str | None,
        typer.Option("--labeller", metavar="NAME", help="Who gave the labels that name nobody."),
    ] = None,
    view: Views = None,
    id_field: IdField = None,
    skip_bad_rows: SkipBadRows = False,
    wait: Wait = WAIT_SECONDS,
    config: Config = None,
    name: ServiceName = None,
    bootstrap_servers: BootstrapServers = None,
) -> None:
    """Give a service labels that you already have.

    It may be running, or not yet started. Importing a file twice adds nothing.
    """
    from streamal.engine.answers import labeller_name
    from streamal.service.archive import Archive
    from streamal.service.commands import carried_out, send_commands
    from streamal.tools.importing import LabelFile

    flags = {"views": parse_views(view), "id_field": id_field}
    if str(file) != "-":
        file.stat()  # a mistyped name should not wait for the broker
    with Archive(service_settings(config, name, bootstrap_servers, defaults=NOT_NEEDED)) as archive:
        book = archive.book()
        defaults = {"classes": book.classes or None, "budget": 0}
        settings = service_settings(config, name, bootstrap_servers, defaults=defaults, **flags)
        labels = LabelFile(
            file,
            settings,
            book,
            label_field,
            labeller=labeller_name(labeller),
            skip_bad_rows=skip_bad_rows,
        )
        with progress("Checking", labels.file.size_bytes) as done:
            labels.check(done)
        for note in labels.notes():
            say(f"note: {note}")
        with progress("Sending", labels.file.size_bytes) as done:
            receipt = send_commands(settings, labels.commands(done))
        counts = ", ".join(f"{label} {count:,}" for label, count in labels.by_class.most_common(10))
        what = f"{counted(labels.by_class.total(), 'label')} ({counts})"
        if labels.known:
            what += f", of which the service already had {labels.known:,}"
        if book.ledger_id and (not receipt.sent or carried_out(archive, receipt, wait)):
            say(f"Imported {what}.")
        else:
            say(f"Sent {what}. They wait for the trainer of {settings.name!r}, for up to 30 days.")


def export_labels(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="Where to write; else standard output.")
    ] = None,
    form: Annotated[
        Format | None,
        typer.Option("--format", case_sensitive=False, help="[default: by the name, else jsonl]"),
    ] = None,
    config: Config = None,
    name: ServiceName = None,
    bootstrap_servers: BootstrapServers = None,
) -> None:
    """Write the labelled events with every vote."""
    from streamal.service.archive import Archive
    from streamal.tools.exporting import Labels

    settings = service_settings(config, name, bootstrap_servers, defaults=NOT_NEEDED)
    suffix = file.suffix.lower() if file else ""
    if form is None and suffix not in ("", ".csv", ".jsonl", ".ndjson", ".json"):
        raise StreamalError(f"cannot write {suffix} files: name it .jsonl or .csv, or use --format")
    with Archive(settings) as archive:
        labels = Labels(archive.started_book(), archive.examples(), settings)
    is_csv = form == Format.csv if form else suffix == ".csv"
    write = labels.write_csv if is_csv else labels.write_json_lines
    if file is None or str(file) == "-":
        write(sys.stdout.buffer)
        return
    with _replacing(file) as partial, partial.open("wb") as output:
        write(output)
    say(f"Wrote {counted(len(labels.ids), 'event')} to {file}.")


def export_model(
    file: Annotated[Path, typer.Argument(metavar="[FILE]", help="Where to write.")] = Path(
        "model.npz"
    ),
    config: Config = None,
    name: ServiceName = None,
    bootstrap_servers: BootstrapServers = None,
) -> None:
    """Write the model that is being served, for `predict`."""
    from streamal.service.archive import Archive

    settings = service_settings(config, name, bootstrap_servers, defaults=NOT_NEEDED)
    with Archive(settings) as archive:
        if (model := archive.model()) is None:
            archive.started_book()
            raise StreamalError(f"{settings.name} has no model yet: it needs at least one label")
    with _replacing(file) as partial:
        model.save(partial)
    say(f"Wrote model {model.version} to {file}.")


@contextmanager
def _replacing(file: Path) -> Iterator[Path]:
    """A path to write to, so that a failed export leaves the last good one as it was."""
    if file.exists() and not file.is_file():
        yield file  # a pipe or a device; a folder fails as it is opened
        return
    target = file.resolve()
    partial = target.with_name(f".{target.name}.partial")
    try:
        partial.touch(target.stat().st_mode & 0o777 if target.exists() else 0o666)
        yield partial
        partial.replace(target)
    except OSError as error:
        raise StreamalError(f"cannot write {file}: {error.strerror}") from None
    finally:
        if partial.exists():
            partial.unlink()
