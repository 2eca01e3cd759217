"""What `streamal status` shows. Spend comes from the ledger, so it is right with no trainer too."""

from collections.abc import Iterator
from typing import Any

from streamal.audit.outputs import COMBINED
from streamal.service.archive import Archive
from streamal.service.training import IDLE_BULLETIN_SECONDS
from streamal.settings import Settings

Overview = dict[str, Any]


def read_overview(settings: Settings, now: float) -> Overview:
    """The figures as JSON. Those that only a trainer can work out are as it last reported them."""
    with Archive(settings) as archive:
        book, bulletin = archive.started_book(), archive.bulletin()
    reported = bulletin.status if bulletin else {}
    keys = ("remaining", "limit", "labels", "answers_per_label", "model_version", "audit")
    return {
        "name": settings.name,
        "events": max(book.events, reported.get("events", 0)),
        "requests": book.spent,
        "requests_by_reason": book.by_reason,
        "spend": book.spend,
        "pending": len(book.pending),
        "answers": book.outcomes,
        "drifts": len(book.drifts),
        "paused": book.paused,
        "stopped": book.stopped,
        **{key: reported.get(key) for key in keys},
        "reported_seconds_ago": max(0, round(now - bulletin.at)) if bulletin else None,
    }


def describe(overview: Overview) -> Iterator[tuple[str, str]]:
    """The rows of the table that a person reads."""
    audit = overview["audit"] or {}
    yield "Service", overview["name"]
    yield "Trainer", _trainer(overview["reported_seconds_ago"])
    yield "Spending", _spending(overview)
    yield "Events", f"{overview['events']:,}"
    yield "Requests", _counts(overview["requests_by_reason"])
    yield "Spend", f"{overview['spend']:,.2f}"
    if overview["remaining"] is not None:
        limit = "" if overview["limit"] is None else f" of {overview['limit']:,}"
        yield "Budget left", f"{overview['remaining']:,}{limit} requests"
    yield "Pending", f"{overview['pending']:,}"
    yield "Answers", _counts(overview["answers"])
    if version := overview["model_version"]:
        yield "Model", f"version {version:,}, from {overview['labels']:,} labels"
    yield "Error", _interval(audit.get("error", {}).get(COMBINED))
    yield "Excess error", _interval(audit.get("excess_error", {}).get(COMBINED))
    yield "Label noise", _interval(audit.get("label_noise"))


def _trainer(seconds_ago: int | None) -> str:
    if seconds_ago is None:
        return "has not reported"
    silent = seconds_ago > 2 * IDLE_BULLETIN_SECONDS
    return f"last reported {seconds_ago:,} s ago" + (", so none is running" if silent else "")


def _spending(overview: Overview) -> str:
    if overview["paused"]:
        return "paused; `streamal resume` starts it again"
    return f"only on the audit: {overview['stopped']}" if overview["stopped"] else "on"


def _counts(counts: dict[str, int]) -> str:
    parts = ", ".join(f"{count:,} {name}" for name, count in counts.items())
    return f"{sum(counts.values()):,} ({parts})" if counts else "0"


def _interval(interval: dict[str, float] | None) -> str:
    if interval is None:
        return "not known yet"
    return "{estimate:.1%} (95% interval {lower:.1%} to {upper:.1%})".format(**interval)
