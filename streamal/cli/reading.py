"""Read a user's file for a command, with a progress bar and notes on what was odd."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamal.cli.options import say
from streamal.cli.progress import progress

if TYPE_CHECKING:
    from streamal.errors import StreamalError
    from streamal.replay.rows import Row
    from streamal.settings import Settings

SkipBadRows = Annotated[
    bool, typer.Option("--skip-bad-rows", help="Leave out rows that cannot be read, and go on.")
]
_BAD_ROWS_SHOWN = 5


def read_file(
    path: Path,
    settings: "Settings",
    label_field: str | None,
    *,
    skip_bad_rows: bool = False,
    view_names: Sequence[str] = (),
    content_ids: bool = False,
    needs_labels: bool = False,
    show_progress: bool = True,
) -> Iterator["Row"]:
    """Stream the rows of a file."""
    from streamal.replay.rows import RowFile

    bad = 0

    def leave_out(error: "StreamalError") -> None:
        nonlocal bad
        bad += 1
        if bad <= _BAD_ROWS_SHOWN:
            say(f"note: left out {error}")

    on_bad = leave_out if skip_bad_rows else None
    rows = RowFile(
        path,
        settings,
        label_field,
        view_names=view_names,
        content_ids=content_ids,
        needs_labels=needs_labels,
        on_bad=on_bad,
    )
    with progress("Reading", rows.file.size_bytes, wanted=show_progress) as done:
        for count, row in enumerate(rows):
            if count % 500 == 0:
                done(rows.file.bytes_read)
            yield row
    if bad > _BAD_ROWS_SHOWN:
        say(f"note: left out {bad:,} rows in all")
    for note in rows.notes:
        say(f"note: {note}")
