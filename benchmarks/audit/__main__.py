"""Measure the audit. The exit status is 1 if a figure falls short."""

import argparse
import sys
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.audit import coverage, saving, stopping, widths


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.audit", description=__doc__)
    parser.add_argument(
        "part",
        nargs="?",
        choices=("coverage", "stopping", "widths", "saving"),
        help="by default, coverage and stopping",
    )
    parser.add_argument("--data", type=Path, help="for saving: a folder of labelled *.jsonl.gz")
    parser.add_argument("--runs", type=int, help="for each case")
    args = parser.parse_args()
    if args.part == "saving" and not (args.data and any(args.data.glob("*.jsonl.gz"))):
        parser.error("saving needs --data, a folder with *.jsonl.gz files")
    parts = {
        "coverage": lambda: coverage.main(args.runs or 144),
        "stopping": lambda: stopping.main(args.runs or 60),
        "widths": lambda: widths.main(args.runs or 1),
        "saving": lambda: saving.main(args.data, args.runs or 20),
    }
    passed = True
    with threadpool_limits(1):
        for name in [args.part] if args.part else ["coverage", "stopping"]:
            passed &= parts[name]()
            print()
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
