"""The demo's data, and its live view."""

import random
from collections import deque
from collections.abc import Iterator
from statistics import fmean

from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text
from river.datasets import ImageSegments

from streamal.audit.outputs import COMBINED
from streamal.engine.outputs import Status
from streamal.replay.driver import Replay, Turn, answer_from, prepare
from streamal.replay.recording import Recording
from streamal.replay.summary import interval_text
from streamal.replay.synthetic import Crowd, Object, crowd_errors
from streamal.settings import Settings

BUDGET = 200
NOISE = 0.1
PRICE = 0.08
ABOUT = (
    "Patches of outdoor photographs in 7 classes, from the UCI Image Segmentation data that river "
    f"ships. The views are shape and colour. Six simulated labellers are wrong {NOISE:.0%} of the "
    f"time, and each of the {BUDGET} answers costs {PRICE}."
)

_SHAPE = ("region", "short-line", "vedge", "vegde", "hedge")
_WINDOW_EVENTS = 300
_BARS = "▁▂▃▄▅▆▇█"
_WIDTH = 40


def load(seed: int) -> tuple[Recording, Settings]:
    """The shuffled data, with each labeller's answer."""
    rows = list(_rows())
    random.Random(seed).shuffle(rows)
    crowd = Crowd(sorted({row["label"] for row in rows}), crowd_errors(NOISE), seed)
    return prepare(crowd.annotate(rows), BUDGET, name="demo", cost_per_answer=PRICE, seed=seed)


def _rows() -> Iterator[Object]:
    for index, (features, label) in enumerate(ImageSegments()):
        views: dict[str, Object] = {"shape": {}, "colour": {}}
        for name, value in features.items():
            views["shape" if str(name).startswith(_SHAPE) else "colour"][str(name)] = value
        yield {"id": f"patch-{index}", "views": views, "label": label}


class View:
    """What a run looks like from outside, where the true classes are known."""

    def __init__(self, recording: Recording, run: Replay) -> None:
        self._recording, self._run = recording, run
        self._wrong: deque[bool] = deque(maxlen=_WINDOW_EVENTS)
        self._history: list[float] = []
        self._exchanges: deque[tuple[str, ...]] = deque([("",)] * 6, maxlen=6)

    def add(self, turn: Turn) -> None:
        """Take in one batch."""
        labels = self._recording.labels
        self._wrong.extend(p.label != labels(p.id).label for p in turn.predictions)
        while len(self._history) < _WIDTH * self._run.rows // self._recording.rows:
            self._history.append(fmean(self._wrong))
        for request in turn.requests:
            held = labels(request.event_id)
            answer = answer_from(held, request, self._run.settings)
            remark = "" if answer.label == held.label else "a mistake"
            said = f"{answer.labeller}: {answer.label}"
            self._exchanges.append((request.event_id, request.reason, said, remark))

    def render(self, status: Status) -> RenderableType:
        """The screen as it is now."""
        rows, events, spent = self._recording.rows, self._run.rows, self._run.requests
        trend = "".join(_BARS[min(7, int(error * 14))] for error in self._history)
        audited = status.audit.error.get(COMBINED)
        figures = Table.grid(padding=(0, 2))
        figures.add_column(style="bold", no_wrap=True)
        figures.add_row("Events", ProgressBar(rows, events, _WIDTH), f"{events:,} of {rows:,}")
        figures.add_row("Answers", ProgressBar(BUDGET, spent, _WIDTH), f"{spent} of {BUDGET}")
        figures.add_row(
            "True error", Text(trend, "cyan"), f"{fmean(self._wrong or [1]):.1%} lately"
        )
        figures.add_row(
            "Audited error",
            interval_text(audited.estimate, audited.lower, audited.upper) if audited else "",
            f"{status.audit.samples} draws so far",
        )
        figures.add_row("Spend", f"{status.spend:.2f}, against {events * PRICE:.2f} to label all")
        exchanges = Table("Asked about", "Why", "Answer", "", box=None, pad_edge=False)
        for column, width in zip(exchanges.columns, (14, 12, 22, 10), strict=True):
            column.width = width
        exchanges.columns[-1].style = "red"
        for exchange in self._exchanges:
            exchanges.add_row(*exchange)
        title = f"streamal, serving model {status.model_version}"
        return Panel(Group(figures, "", exchanges), title=title, expand=False)
