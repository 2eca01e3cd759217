"""Error against answers, with a panel for each set."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.labels.savings import Point, peer_curves

COLUMNS = 5


def draw(scenario: str, sets: Mapping[str, list[Point]], path: Path) -> None:
    rows = -(-len(sets) // COLUMNS)
    figure = Figure((12, 2.4 * rows), layout="constrained")
    for number, (name, points) in enumerate(sets.items(), 1):
        axes = figure.add_subplot(rows, COLUMNS, number, title=name, xscale="log")
        shown = [
            [(n, 100 * e) for n, e in curve if n >= 45] for curve in peer_curves(scenario, name)
        ]
        for curve in filter(None, shown):
            (peer,) = axes.plot(*zip(*curve, strict=True), color="0.65", linewidth=1)
        (ours,) = axes.plot([p.budget for p in points], [100 * p.error for p in points], "o-")
        axes.set(xlim=(45, 3300), ylim=(0, None))
        axes.set_xticks([50, 200, 800, 3200], ["50", "200", "800", "3,200"])
        axes.set_xticks([], minor=True)
    figure.legend([ours, peer], ["streamal", "peers"], loc="lower right", frameon=False)
    figure.supxlabel("Paid answers")
    figure.supylabel(f"Error, % ({scenario})")
    figure.savefig(path, dpi=80, metadata={"Software": None})
