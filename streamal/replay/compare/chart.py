"""The main plot, error against answers and money, as SVG that also stands on its own."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np

from streamal.records import Floats
from streamal.replay.compare.markup import tag
from streamal.replay.compare.saving import margin_of_error
from streamal.replay.compare.trials import MARGIN, RANDOM, SCRIPT, STREAMAL, Trials

WIDTH, HEIGHT = 860, 474
LEFT, RIGHT, TOP, BOTTOM = 76, 830, 80, 412
INK, FAINT, GRID = "#1c2430", "#5b6676", "#e4e8ee"
# Okabe and Ito's colours, with dashes too, so that colour is never the only sign.
LINES = {
    STREAMAL: ("#0072b2", "none"),
    MARGIN: ("#d55e00", "7 4"),
    RANDOM: ("#7a8494", "2 4"),
    SCRIPT: ("#009e73", "10 4 2 4"),
}


def money(answers: float, price: float) -> str:
    """What answers cost, in the user's own currency."""
    return f"{answers * price:,.{0 if price == round(price) else 2 if price >= 0.001 else 4}f}"


def error_name(trials: Trials) -> str:
    """What the errors are."""
    return "Cost-weighted error" if trials.settings.miss_cost else "Error"


def chart(trials: Trials) -> Element:
    """Each method's mean curve, with its 95% band."""
    plot = _Plot(trials)
    return tag(
        "svg",
        tag("rect", width=WIDTH, height=HEIGHT, rx=10, fill="#fff"),
        *plot.axes(),
        *plot.reference(),
        *(plot.band(method) for method in trials.errors),
        *(plot.curve(method) for method in reversed(trials.errors)),
        *plot.legend(),
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {WIDTH} {HEIGHT}",
        role="img",
        aria_label=f"{error_name(trials)} against paid answers, for {', '.join(trials.errors)}",
        font_family="system-ui, 'Segoe UI', Helvetica, Arial, sans-serif",
        font_size=13,
        fill=FAINT,
    )


class _Plot:
    def __init__(self, trials: Trials) -> None:
        self._trials = trials
        self._floor = trials.error_of(trials.everything) if trials.everything else None
        means = np.array([errors.mean(0) for errors in trials.errors.values()])
        lowest = min(means.min(), 1 if self._floor is None else self._floor)
        self._y_ticks = _ticks(lowest * 0.95, max(means.max() * 1.03, lowest + 0.01))
        self._most = int(trials.answers[-1])

    def axes(self) -> Iterator[Element]:
        for value in self._y_ticks:
            y = self._y(value)
            yield tag("line", x1=LEFT, x2=RIGHT, y1=y, y2=y, stroke=GRID)
            yield tag("text", f"{100 * value:.3g}%", x=LEFT - 10, y=y + 4, text_anchor="end")
        price = self._trials.settings.cost_per_answer
        for value in _ticks(0, self._most):
            if value <= self._most and value == round(value):
                place = {"x": self._x(value), "text_anchor": "middle"}
                yield tag("text", f"{value:,.0f}", y=BOTTOM + 22, fill=INK, **place)
                if price != 1:  # else it would only repeat the answers
                    yield tag("text", money(value, price), y=BOTTOM + 44, **place)
        yield tag("text", "Answers", x=8, y=BOTTOM + 22, fill=INK)
        if price != 1:
            yield tag("text", "Cost", x=8, y=BOTTOM + 44)
        title = f"{error_name(self._trials)} on held-out rows"
        yield tag("text", title, x=8, y=28, fill=INK, font_size=15, font_weight=600)

    def reference(self) -> Iterator[Element]:
        if self._floor is not None:
            y = self._y(self._floor)
            yield tag("line", x1=LEFT, x2=RIGHT, y1=y, y2=y, stroke=INK, stroke_dasharray="1 3")
            text = f"all {self._trials.stream_events:,} rows labelled: {self._floor:.1%}"
            yield tag("text", text, x=LEFT + 6, y=y - 6)

    def band(self, method: str) -> Element:
        errors = self._trials.errors[method]
        mean, half = errors.mean(0), margin_of_error(errors)
        outline = self._points(mean + half) + self._points(mean - half)[::-1]
        return tag("polygon", points=" ".join(outline), fill=LINES[method][0], opacity="0.1")

    def curve(self, method: str) -> Element:
        mean = self._trials.errors[method].mean(0)
        dots = (
            tag(
                "circle",
                tag("title", f"{method}: {error:.1%} at {answers:,} answers"),
                cx=self._x(answers),
                cy=self._y(error),
                r=3.5,
            )
            for answers, error in zip(self._trials.answers, mean, strict=True)
        )
        line = tag("polyline", points=" ".join(self._points(mean)), fill="none", **_pen(method))
        return tag("g", line, *dots, fill=LINES[method][0], data_method=method)

    def legend(self) -> Iterator[Element]:
        x = 8
        for method in self._trials.errors:
            yield tag("line", x1=x, x2=x + 30, y1=52, y2=52, **_pen(method))
            yield tag("text", method, x=x + 37, y=56, fill=INK)
            x += 70 + 7 * len(method)

    def _points(self, errors: Floats) -> list[str]:
        pairs = zip(self._trials.answers, errors, strict=True)
        return [f"{self._x(answers):.1f},{self._y(error):.1f}" for answers, error in pairs]

    def _x(self, answers: float) -> float:
        return float(LEFT + (RIGHT - LEFT) * answers / self._most)

    def _y(self, error: float) -> float:
        return float(np.interp(error, self._y_ticks[[0, -1]], [BOTTOM, TOP]))


def _pen(method: str) -> dict[str, object]:
    colour, dashes = LINES[method]
    width = 3 if method == STREAMAL else 2
    return {"stroke": colour, "stroke_width": width, "stroke_dasharray": dashes}


def _ticks(low: float, high: float) -> Floats:
    """Round values that span a range, in at most eight steps."""
    power = 10 ** np.floor(np.log10((high - low) / 8))
    step = next(power * size for size in (1, 2, 5, 10) if (high - low) / (power * size) <= 8)
    ticks: Floats = np.arange(np.floor(low / step), np.ceil(high / step) + 1) * step
    return ticks.round(10)
