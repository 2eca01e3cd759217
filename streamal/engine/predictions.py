"""A model's scores as prediction messages."""

from collections.abc import Sequence

import numpy as np

from streamal.learn.model import Model, Scores
from streamal.messages import Prediction
from streamal.records import Event
from streamal.views.columns import ids_of


def predictions(
    model: Model | None, events: Sequence[Event], scores: Scores | None = None
) -> list[Prediction]:
    """What a model says of each event. `scores` are its own, if they are already known."""
    if model is None or not events:
        return [Prediction(event_id, None, {}, {}, 0) for event_id in ids_of(events)]
    scores = scores or model.score(events)
    classes, views = model.classes, [name for name in model.views if name]
    names = [*classes, None]  # NO_CLASS is the last index
    rows = zip(
        ids_of(events),
        scores.labels.tolist(),
        scores.probabilities.astype(np.float64).round(6).tolist(),
        scores.view_labels.tolist(),
        strict=True,
    )
    return [
        Prediction(
            event_id,
            classes[label],
            dict(zip(classes, probabilities, strict=True)),
            {view: names[index] for view, index in zip(views, view_labels, strict=False)},
            model.version,
        )
        for event_id, label, probabilities, view_labels in rows
    ]
