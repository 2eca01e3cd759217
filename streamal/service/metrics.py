"""The metrics, as a collector. Nothing here knows of Kafka, so `demo` serves them too."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import version
from itertools import accumulate
from typing import get_args

from prometheus_client import CollectorRegistry, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from streamal.audit.outputs import Interval, Report
from streamal.engine.outputs import Status
from streamal.errors import Cause
from streamal.settings import Settings

PREFIX = "streamal_"
# From a model that answers at once to people who are away for a week.
LATENCY_BUCKETS_SECONDS = (1, 5, 15, 60, 300, 900, 3600, 14_400, 43_200, 86_400, 259_200, 604_800)

Values = float | Mapping[str, float] | None  # by label value; None is absent


class Metrics(Collector):
    """One replica's figures. Each attribute has one writer, and a scrape reads them as they are."""

    def __init__(self, settings: Settings) -> None:
        self.events = 0
        self.contended = 0
        self.model_version = 0
        self.lag: int | None = None
        self.rejected_events = dict.fromkeys(get_args(Cause), 0)
        self.rejected_inputs = dict.fromkeys(get_args(Cause), 0)  # the trainer's
        self._settings = settings
        self._version = version("streamal")
        self._status: Status | None = None
        self._latency_counts = [0] * (len(LATENCY_BUCKETS_SECONDS) + 1)
        self._latency_sum = 0.0
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def lead(self, status: Status | None) -> None:
        """Export the trainer's figures or, with None, stop doing so."""
        self._status = status

    def observe(self, latencies_seconds: Iterable[float]) -> None:
        """Count the times from requests to their first answers."""
        for seconds in latencies_seconds:
            self._latency_counts[bisect_left(LATENCY_BUCKETS_SECONDS, seconds)] += 1
            self._latency_sum += seconds

    def collect(self) -> Iterator[Metric]:
        status = self._status
        families = list(self._replica(is_trainer=status is not None))
        if status:
            families += [*self._spending(status), self._latency(), *self._audit(status.audit)]
        return (family for family in families if family.samples)

    def _replica(self, *, is_trainer: bool) -> Iterator[Metric]:
        rejected = {
            cause: n + self.rejected_inputs[cause] for cause, n in self.rejected_events.items()
        }
        yield _counter("events", "Events that this replica has scored.", self.events)
        yield _counter("contention_events", "Those on which the views disagreed.", self.contended)
        yield _counter("rejected_records", "Records that could not be used.", rejected, "cause")
        yield _gauge("model_version", "The model that this replica serves.", self.model_version)
        yield _gauge(
            "consumer_lag_records", "Unread events in this replica's partitions.", self.lag
        )
        yield _gauge("trainer", "1 on the replica that is the trainer.", is_trainer)
        yield _gauge("build_info", "The release.", {self._version: 1}, "version")

    def _spending(self, status: Status) -> Iterator[Metric]:
        yield _counter("label_requests", "Requests paid for.", status.requests, "reason")
        yield _counter("label_answers", "Answers taken in.", status.answers, "outcome")
        yield _counter("label_spend", "What the requests cost, in money.", status.spend)
        yield _counter("drifts", "Changes noticed in the stream.", status.drifts)
        yield _gauge(
            "budget_remaining_requests", "Left under the tightest limit.", status.remaining
        )
        yield _gauge("budget_limit_requests", "That limit.", status.limit)
        yield _gauge("budget_total_requests", "The budget's total.", self._settings.budget.total)
        yield _gauge("pending_requests", "Requests that await an answer.", status.pending)
        yield _gauge("labelled_events", "Events that the model learns from.", status.labels)
        yield _gauge("answers_per_label", "Mean answers for each.", status.answers_per_label)
        yield _gauge("paused", "1 while an operator has paused spending.", status.paused)
        yield _gauge("stopped", "1 while the audit says to buy no more.", bool(status.stopped))

    def _latency(self) -> Metric:
        bounds = [*(str(float(bound)) for bound in LATENCY_BUCKETS_SECONDS), "+Inf"]
        return HistogramMetricFamily(
            f"{PREFIX}label_latency_seconds",
            "Time from a request to its first answer.",
            list(zip(bounds, accumulate(self._latency_counts), strict=True)),
            self._latency_sum,
        )

    def _audit(self, report: Report) -> Iterator[Metric]:
        settings = self._settings
        yield _gauge("audit_samples", "Audited events in the window.", report.samples)
        yield _gauge("target_error_ratio", "The setting.", settings.target_error)
        yield _gauge("target_excess_error_ratio", "The setting.", settings.target_excess_error)
        for name, meaning, intervals, label in (
            ("error", "How often a prediction differs from one answer", report.error, "model"),
            ("excess_error", "Error above the labellers' noise", report.excess_error, "model"),
            ("weighted_error", "Error weighted by miss_cost", report.weighted_error, ""),
            ("label_noise", "How often an answer is wrong", report.label_noise, ""),
            ("precision", "Predictions of a class that are right", report.precision, "class"),
            ("recall", "Events of a class that are found", report.recall, "class"),
        ):
            for part, suffix in (("estimate", ""), ("lower", "_lower"), ("upper", "_upper")):
                text = f"{meaning}: {part} bound, at 95%." if suffix else f"{meaning}."
                yield _gauge(f"{name}{suffix}_ratio", text, _part(intervals, part), label)


def _part(intervals: Interval | Mapping[str, Interval] | None, part: str) -> Values:
    if isinstance(intervals, Mapping):
        return {name: getattr(interval, part) for name, interval in intervals.items()}
    return getattr(intervals, part, None)


def _counter(name: str, meaning: str, values: Values, label: str = "") -> Metric:
    return _fill(CounterMetricFamily(PREFIX + name, meaning, labels=[label]), values)


def _gauge(name: str, meaning: str, values: Values, label: str = "") -> Metric:
    return _fill(GaugeMetricFamily(PREFIX + name, meaning, labels=[label]), values)


def _fill(family: CounterMetricFamily | GaugeMetricFamily, values: Values) -> Metric:
    if isinstance(values, Mapping):
        for label, value in values.items():
            family.add_metric([label], value)
    elif values is not None:
        family.add_metric([], float(values))
    return family
