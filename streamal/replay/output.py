"""The folder that `replay --out` fills."""

from pathlib import Path
from typing import Any

import msgspec

from streamal.learn.model import Model
from streamal.replay.driver import Turn
from streamal.replay.tidying import whole_numbers

REPORT = "report.html"

_encode_lines = msgspec.json.Encoder().encode_lines


class Output:
    """Writes a run's files as it goes. `summary.json` comes last, and marks a finished run."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        # An earlier run's results must not pass for this one's.
        for name in ("summary.json", "model.npz", REPORT):
            (folder / name).unlink(missing_ok=True)
        self._requests = (folder / "requests.jsonl").open("wb")
        self._predictions = (folder / "predictions.jsonl").open("wb")

    def write(self, turn: Turn) -> None:
        """Add one batch's predictions and requests."""
        self._predictions.write(_encode_lines(turn.predictions))
        requests = [msgspec.structs.replace(r, event=whole_numbers(r.event)) for r in turn.requests]
        self._requests.write(_encode_lines(requests))

    def finish(self, model: Model | None, summary: dict[str, Any]) -> None:
        """Write the model, if there is one, and the summary."""
        self.close()
        if model:
            model.save(self._folder / "model.npz")
        text = msgspec.json.format(msgspec.json.encode(summary), indent=2)
        (self._folder / "summary.json").write_bytes(text + b"\n")

    def close(self) -> None:
        """Close the files."""
        self._requests.close()
        self._predictions.close()
