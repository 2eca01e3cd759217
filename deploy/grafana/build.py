"""Write the Grafana dashboard. Edit this file, not the JSON, and run `make dashboard`."""

from pathlib import Path

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as styles
from grafana_foundation_sdk.models import dashboard as model

TARGET = Path(__file__).parent.parent / "helm" / "streamal" / "files" / "dashboard.json"
SOURCE = model.DataSourceRef(type_val="prometheus", uid="${datasource}")
RATIO = "percentunit"

Panel = stat.Panel | timeseries.Panel


def series(name: str, matchers: str = "") -> str:
    # Outside Kubernetes there is no namespace, and "All" matches that too.
    scope = 'namespace=~"$namespace", job="$job"'
    return f"streamal_{name}{{{scope}{', ' if matchers else ''}{matchers}}}"


def total(name: str, by: str = "") -> str:
    return f"sum by ({by}) ({series(name)})"


def trainers(name: str, by: str = "", matchers: str = "") -> str:
    """A figure of the trainer's. For a moment after a handover, two replicas may export it."""
    return f"max by ({by}) ({series(name, matchers)})"


def rate(name: str, by: str = "") -> str:
    return f"sum by ({by}) (rate({series(name)}[$__rate_interval]))"


def interval(name: str, matchers: str = "") -> dict[str, str]:
    parts = {"estimate": "", "lower": "_lower", "upper": "_upper"}
    return {part: trainers(f"{name}{end}_ratio", "", matchers) for part, end in parts.items()}


def number(title: str, query: str, about: str, unit: str = "short") -> stat.Panel:
    plain = dashboard.ThresholdsConfig().steps([model.Threshold(color="text")])
    return (
        stat.Panel()
        .title(title)
        .description(about)
        .datasource(SOURCE)
        .span(6)
        .height(4)
        .unit(unit)
        .thresholds(plain.mode(model.ThresholdsMode.ABSOLUTE))
        .graph_mode(styles.BigValueGraphMode.NONE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .with_target(prometheus.Dataquery().expr(query).instant().ref_id("A"))
    )


def in_words(panel: stat.Panel, *states: tuple[str, str]) -> stat.Panel:
    """Show the values 0, 1, ... as these words, in these colours."""
    options = {
        str(value): model.ValueMappingResult(text=text, color=colour)
        for value, (text, colour) in enumerate(states)
    }
    return panel.mappings([model.ValueMap(options)])


def chart(title: str, queries: dict[str, str], about: str, unit: str = "short") -> timeseries.Panel:
    legend = common.VizLegendOptions().show_legend(True).placement(styles.LegendPlacement.BOTTOM)
    panel = timeseries.Panel().title(title).description(about).datasource(SOURCE)
    panel.span(8).height(8).unit(unit).min(0).legend(legend)
    for letter, (name, query) in zip("ABCDEF", queries.items(), strict=False):
        panel.with_target(prometheus.Dataquery().expr(query).legend_format(name).ref_id(letter))
    dashed = model.DynamicConfigValue("custom.lineStyle", {"fill": "dash", "dash": [4, 4]})
    return panel.override_by_regexp(".*(lower|upper)", [dashed])


def is_it_working() -> list[Panel]:
    trainer = number("Trainer", trainers("trainer"), "One replica buys labels and learns.")
    events, contended = rate("events_total"), rate("contention_events_total")
    return [
        number("Replicas", f"count({series('trainer')})", "Those that can be scraped."),
        in_words(trainer, ("none", "red"), ("elected", "green")),
        number("Model", f"min({series('model_version')})", "The oldest version served.", "none"),
        number("Unread events", total("consumer_lag_records"), "The scorers' lag."),
        chart("Events a second", {"{{instance}}": rate("events_total", "instance")}, "Scored."),
        chart(
            "Disagreement",
            {"share of events": f"{contended} / ({events} > 0)"},
            "How often the two views predict different classes.",
            RATIO,
        ),
        chart(
            "Rejected records a second",
            {"all causes": rate("rejected_records_total")},
            "The rejected topic and the log give each one's cause and place.",
        ),
    ]


def what_has_it_cost() -> list[Panel]:
    requests = f"sum({trainers('label_requests_total', 'reason')})"
    state = f"clamp_max(2 * {trainers('paused')} + {trainers('stopped')}, 2)"
    spending = number("Spending", state, "`streamal status` says why it has stopped.")
    remaining = trainers("budget_remaining_requests")
    return [
        number("Spent", trainers("label_spend_total"), "In money, since the first start."),
        number("Requests", requests, "Paid for, since the first start."),
        number("Labelled events", trainers("labelled_events"), "Those that the model learns from."),
        in_words(spending, ("buying", "green"), ("audit only", "blue"), ("paused", "orange")),
        chart("Spend", {"money": trainers("label_spend_total")}, "Since the first start."),
        chart(
            "Requests an hour",
            {"{{reason}}": f"3600 * {rate('label_requests_total', 'reason')}"},
            "By the reason for asking.",
        ),
        chart(
            "Budget left",
            {"requests": remaining},
            "Under the tightest limit. A rate that is fully used stays near 0.",
        ),
    ]


def how_good_is_it() -> list[Panel]:
    combined, bounds = 'model="combined"', "with 95% bounds."
    upper = trainers("error_upper_ratio", "", combined)

    def by_class(name: str) -> dict[str, str]:
        return {
            "{{class}}": trainers(f"{name}_ratio", "class"),
            "{{class}} lower": trainers(f"{name}_lower_ratio", "class"),
        }

    return [
        number("Error", trainers("error_ratio", "", combined), "The audit's estimate.", RATIO),
        number("Error is at most", upper, "Its upper bound, at 95%.", RATIO),
        number("Audited events", trainers("audit_samples"), "In the audit's window."),
        number("Drifts", trainers("drifts_total"), "Changes noticed in the stream."),
        chart(
            "Error",
            interval("error", combined),
            f"How often a prediction differs from one answer, {bounds}",
            RATIO,
        ),
        chart(
            "Excess error",
            interval("excess_error", combined),
            f"The error above the labellers' own noise, {bounds}",
            RATIO,
        ),
        chart("Error by view", {"{{model}}": trainers("error_ratio", "model")}, "Alone.", RATIO),
        chart("Precision", by_class("precision"), "With its lower bound.", RATIO),
        chart("Recall", by_class("recall"), "With its lower bound.", RATIO),
        chart("Label noise", interval("label_noise"), f"Answers that are wrong, {bounds}", RATIO),
    ]


def are_the_labellers_keeping_up() -> list[Panel]:
    waits = rate("label_latency_seconds_bucket", "le")
    shares = {"median": 0.5, "90th percentile": 0.9}
    panels = [
        chart("Pending requests", {"pending": trainers("pending_requests")}, "Not yet answered."),
        chart(
            "Answers an hour",
            {"{{outcome}}": f"3600 * {rate('label_answers_total', 'outcome')}"},
            "By what became of them.",
        ),
        chart(
            "Time to an answer",
            {name: f"histogram_quantile({share}, {waits})" for name, share in shares.items()},
            "From a request to its first answer.",
            "s",
        ),
        chart("Answers a label", {"mean": trainers("answers_per_label")}, "Noise raises it."),
    ]
    return [panel.span(6) for panel in panels]


def label_values(label: str, selector: str) -> dashboard.QueryVariable:
    variable = dashboard.QueryVariable(label).datasource(SOURCE)
    variable.query(f"label_values({selector}, {label})")
    return variable.refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)


def build() -> str:
    """The dashboard's JSON."""
    board = (
        dashboard.Dashboard("streamal")
        .uid("streamal")
        .refresh("30s")
        .time("now-3h", "now")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .with_variable(dashboard.DatasourceVariable("datasource").type("prometheus"))
        .with_variable(
            label_values("namespace", "streamal_trainer").include_all(True).all_value(".*")
        )
        .with_variable(label_values("job", 'streamal_trainer{namespace=~"$namespace"}'))
    )
    for row in (is_it_working, what_has_it_cost, how_good_is_it, are_the_labellers_keeping_up):
        board.with_row(dashboard.Row(f"{row.__name__.replace('_', ' ').capitalize()}?"))
        for panel in row():
            board.with_panel(panel)
    built = board.build()
    for index, placed in enumerate(built.panels or (), 1):
        placed.id_val = index
    return JSONEncoder(sort_keys=True, indent=1).encode(built) + "\n"


if __name__ == "__main__":
    TARGET.write_text(build())
