"""`streamal predict`."""

import sys
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from streamal.cli.options import Config, IdField, Views, parse_views
from streamal.cli.reading import SkipBadRows, read_file
from streamal.errors import StreamalError

_BATCH_EVENTS = 512


def register(app: typer.Typer) -> None:
    app.command("predict")(predict)


def predict(
    model_file: Annotated[
        Path, typer.Argument(metavar="MODEL", help="A model.npz from `replay` or `export model`.")
    ],
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="JSON Lines or CSV; - for standard input.")
    ],
    view: Views = None,
    id_field: IdField = None,
    skip_bad_rows: SkipBadRows = False,
    config: Config = None,
) -> None:
    """Print a saved model's prediction for each row of a file.

    The model remembers which fields make up its views.
    """
    import msgspec

    from streamal.engine.predictions import predictions
    from streamal.learn.model import Model
    from streamal.settings import load_settings

    model = Model.load(model_file)
    flags = {"views": parse_views(view), "id_field": id_field}
    # The model alone knows its classes and their costs.
    unused = {"classes": model.classes, "budget": 0, "miss_cost": {}, "changed_classes": {}}
    settings = load_settings(config, flags | unused, defaults=model.mapping)
    if settings.views and not set(filter(None, model.views)) <= set(settings.views):
        raise StreamalError(
            f"the model's views are {list(model.views)}, not {list(settings.views)}"
        )
    rows = read_file(
        file,
        settings,
        None,
        skip_bad_rows=skip_bad_rows,
        view_names=model.views,
        show_progress=not sys.stdout.isatty(),
    )
    encoder = msgspec.json.Encoder()
    while events := [row.event for row in islice(rows, _BATCH_EVENTS)]:
        sys.stdout.buffer.write(encoder.encode_lines(predictions(model, events)))
