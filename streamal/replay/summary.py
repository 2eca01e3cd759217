"""The figures of a finished run, for `summary.json` and for people."""

from collections.abc import Iterator
from typing import Any

from streamal.audit.outputs import COMBINED, Interval
from streamal.engine.outputs import Status
from streamal.messages import Prediction
from streamal.replay.recording import Recording
from streamal.settings import Settings
from streamal.settings.values import fold_name

# Beyond this width, the estimate would be read as a finding although it is mostly chance.
_WIDEST_USEFUL_INTERVAL = 0.3


def summarise(recording: Recording, settings: Settings, status: Status) -> dict[str, Any]:
    """The content of `summary.json`. It holds nothing that the engine did not pay to know."""
    audit = status.audit
    views = sorted(set(audit.error) - {COMBINED})
    return {
        "events": recording.rows,
        "answers": sum(status.requests.values()),
        "budget": settings.budget.total,
        "spend": status.spend,
        "classes": settings.classes,
        "requests": status.requests,
        "skipped": status.answers["skipped"],
        "labels": status.labels,
        "drifts": status.drifts,
        "stopped": status.stopped,
        "model": status.model_version,
        "audit": {
            "from_event": recording.row_of(audit.from_event),
            "samples": audit.samples,
            "error": _plain(audit.error.get(COMBINED)),
            "excess_error": _plain(audit.excess_error.get(COMBINED)),
            "label_noise": _plain(audit.label_noise),
            "views": {
                view: {
                    "error": _plain(audit.error.get(view)),
                    "excess_error": _plain(audit.excess_error.get(view)),
                }
                for view in views
            },
            "precision": {name: _plain(audit.precision.get(name)) for name in settings.classes},
            "recall": {name: _plain(audit.recall.get(name)) for name in settings.classes},
        },
    }


def describe(summary: dict[str, Any]) -> Iterator[str]:
    """A summary as lines of text."""
    reasons = ", ".join(f"{count:,} {why}" for why, count in summary["requests"].items() if count)
    yield f"Events:        {summary['events']:,}"
    yield f"Answers:       {summary['answers']:,} of {summary['budget']:,}"
    if reasons:
        yield f"Reasons:       {reasons}"
    if summary["spend"] != summary["answers"]:
        yield f"Spend:         {summary['spend']:,.2f}"
    if summary["stopped"]:
        yield f"Stopped:       {summary['stopped']}"
    audit = summary["audit"]
    if error := audit["error"]:
        draws = f"{audit['samples']:,} draw{'s' * (audit['samples'] != 1)}"
        if error["upper"] - error["lower"] > _WIDEST_USEFUL_INTERVAL:
            text = f"{error['lower']:.0%} to {error['upper']:.0%}, by {draws}: too few to say more"
        else:
            text = f"{interval_text(**error)}, by {draws}"
        yield f"Audited error: {text}"
        yield (
            f"               against the labellers, for all predictions from event "
            f"{audit['from_event']:,} on"
        )


def interval_text(estimate: float, lower: float, upper: float) -> str:
    """An estimate with its 95% interval."""
    return f"{estimate:.1%} ({lower:.1%} to {upper:.1%})"


class Hindsight:
    """Judges the last fifth of the predictions by all the labels, which no live service can."""

    def __init__(self, recording: Recording) -> None:
        self.judged = 0
        self.wrong = 0
        self.unpredicted = 0
        self._recording = recording
        self._to_pass = recording.rows * 4 // 5

    def add(self, predictions: list[Prediction]) -> None:
        """Take in the next predictions."""
        late = predictions[self._to_pass :]
        self._to_pass = max(0, self._to_pass - len(predictions))
        for prediction in late:
            if truth := self._recording.labels(prediction.id).truth:
                self.judged += 1
                self.unpredicted += prediction.label is None
                self.wrong += fold_name(prediction.label or "") != truth

    def __str__(self) -> str:
        error = self.wrong / max(1, self.judged)
        text = f"True error:    {error:.1%} on the last {self.judged:,} labelled rows"
        if self.unpredicted:
            text += f"; {self.unpredicted:,} had no prediction, which counts as wrong"
        return text


def _plain(interval: Interval | None) -> dict[str, float] | None:
    if interval is None:
        return None
    return {key: round(float(getattr(interval, key)), 6) for key in ("estimate", "lower", "upper")}
