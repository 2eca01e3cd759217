"""Print the tables of docs/labels.md, and draw its curves."""

import argparse
import tempfile
from concurrent.futures import Executor, ProcessPoolExecutor
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.labels import ablation, chart, growth, held_out, protocol, rare, savings
from streamal.views import pretrained

PARTS = (*protocol.SCENARIOS, "late", "rare", "growth", "ablation")
HELD_OUT = {"cora", "phishing_hannousse", *held_out.STREAMS}
DOCS = Path(__file__).parents[2] / "docs"


def prepare() -> None:
    threadpool_limits(1)
    pretrained.CACHED_TEXTS = 100_000  # every seed and budget meets the same texts


def show_savings(pool: Executor, part: str, folders: list[Path], seeds: int) -> None:
    scenario, delay = ("clean", 0.1) if part == "late" else (part, 0)
    paths = {n: p for folder in folders for n, p in protocol.data_sets(folder, scenario).items()}
    run = partial(savings.measure, scenario=scenario, seeds=seeds, delay=delay)
    sets = dict(zip(paths, pool.map(run, paths.values()), strict=True))
    for name, points in sets.items():
        errors = ", ".join(f"{point.budget}: {point.error:.1%}" for point in points)
        print(f"| `{name}` | {savings.total([points]):.2f} | {errors} |")
    groups = {"The data folder": sets.keys() - held_out.STREAMS, "Held out": sets.keys() & HELD_OUT}
    for title, names in groups.items():
        if names:
            print(f"| {title} | {savings.total(sets[name] for name in names):.2f} | |", flush=True)
    if part in ("clean", "noisy"):
        chart.draw(part, sets, DOCS / f"labels-{part}.png")


def show_ablation(pool: Executor, data: Path, seeds: int) -> None:
    kinds = ablation.VARIANTS.items()
    runs = [pool.submit(ablation.row, data, kind, name, seeds) for kind, n in kinds for name in n]
    for run in runs:
        print(run.result(), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of two-view sets, as *.jsonl.gz")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--seeds", type=int, default=4, help="the peers were measured on 4")
    parser.add_argument("--jobs", type=int, help="by default, one for each core")
    options = parser.parse_args()
    if not any(options.data.glob("*.jsonl.gz")):
        parser.error(f"{options.data} has no *.jsonl.gz file; name the folder with DATA=")
    prepare()
    with (
        tempfile.TemporaryDirectory() as made,
        ProcessPoolExecutor(options.jobs, initializer=prepare) as pool,
    ):
        held_out.main(Path(made))
        for part in options.parts:
            print(f"\n{part}", flush=True)
            if part == "rare":
                rare.main(options.data, options.seeds)
            elif part == "growth":
                growth.main()
            elif part == "ablation":
                show_ablation(pool, options.data, options.seeds)
            else:
                show_savings(pool, part, [options.data, Path(made)], options.seeds)


if __name__ == "__main__":
    main()
