"""The model that scorers serve, and its file."""

import importlib
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import msgspec
import numpy as np

from streamal.errors import StreamalError
from streamal.learn.protocol import Beliefs, Predictor, ViewNames
from streamal.records import NO_CLASS, Bools, Event, Floats, Ints, Kept
from streamal.views.pieces import opened

FORMAT = 1
MAX_MODEL_BYTES = 2**30
# A file names its predictor's kind, never a module.
PREDICTOR_MODULES = {"kernel": "streamal.learn.predictor", "river": "streamal.learn.river_plugin"}

Combiner = Literal["auto", "and", "or"]


class Scores(NamedTuple):
    """What a model says of a batch of events."""

    labels: Ints  # after the combiner and the miss costs
    probabilities: Floats  # (events, classes)
    view_labels: Ints  # (events, 2); NO_CLASS where a view is missing
    margin: Floats  # from 0 (doubtful) to 1, with the miss costs counted
    contended: Bools


class _Format(msgspec.Struct):
    format: int


class _Header(_Format):
    kind: str
    version: int
    classes: tuple[str, ...]
    views: ViewNames
    combiner: Combiner
    miss_costs: tuple[float, ...]
    mapping: dict[str, Any]


@dataclass(frozen=True)
class Model:
    """A predictor, with the rule that turns its probabilities into labels."""

    version: int
    classes: tuple[str, ...]
    views: ViewNames
    combiner: Combiner
    miss_costs: tuple[float, ...]
    predictor: Predictor
    mapping: dict[str, Any] = field(default_factory=dict)  # the settings `views` and `id_field`

    def score(self, events: Sequence[Event]) -> Scores:
        """Score events. One event's scores never depend on the others."""
        return self.decide(self.predictor.predict(events, self.views))

    def screen(self, events: Sequence[Event]) -> Scores:
        """A cheap first pass, good enough to shortlist events but not to publish."""
        return self.decide(self.predictor.screen(events, self.views))

    def score_kept(self, events: Iterable[Kept], *, full: bool = True) -> Scores:
        """`score`, or `screen` if not `full`, with only a few events open at a time."""
        pieces = map(self.score if full else self.screen, opened(events, Kept.open))
        return Scores._make(map(np.concatenate, zip(*pieces, strict=True)))

    def decide(self, beliefs: Beliefs) -> Scores:
        """Apply the miss costs and the combiner."""
        costs = np.array(self.miss_costs)
        view_labels = np.where(beliefs.present, (beliefs.views * costs).argmax(2).T, NO_CLASS)
        stakes = beliefs.joint * costs
        labels = stakes.argmax(1)
        if self.combiner != "auto":
            vetoing = int(self.combiner == "or")
            combined = np.where((view_labels == vetoing).any(1), vetoing, 1 - vetoing)
            labels = np.where(beliefs.present.any(1), combined, labels)
        ranked = np.sort(stakes, 1)
        margin = (ranked[:, -1] - ranked[:, -2]) / stakes.sum(1)
        first, second = view_labels.T
        contended = (first != second) & (first != NO_CLASS) & (second != NO_CLASS)
        return Scores(labels, beliefs.joint, view_labels, margin, contended)

    def parts(self) -> dict[str, bytes]:
        """The model as named pieces. A large one stays the same object until it changes."""
        header = _Header(
            FORMAT,
            self.predictor.kind,
            self.version,
            self.classes,
            self.views,
            self.combiner,
            self.miss_costs,
            self.mapping,
        )
        parts = self.predictor.parts()
        return parts | {"head": msgspec.json.encode(header) + b"\n" + parts["head"]}

    @classmethod
    def from_parts(cls, parts: Mapping[str, bytes], previous: "Model | None" = None) -> Self:
        """Rebuild a model, reusing whatever it shares with `previous`."""
        try:
            line, _, head = parts["head"].partition(b"\n")
            header = _read_header(line)
            same_kind = previous and previous.predictor.kind == header.kind
            predictor = importlib.import_module(PREDICTOR_MODULES[header.kind]).load_predictor(
                {**parts, "head": head}, previous.predictor if previous and same_kind else None
            )
            model = cls(
                header.version,
                header.classes,
                header.views,
                header.combiner,
                header.miss_costs,
                predictor,
                header.mapping,
            )
            # Arrays whose shapes do not fit fail here, and not in the middle of a stream.
            blank = [Event("", dict.fromkeys(header.views, ""))]
            for scores in (model.score(blank), model.screen(blank)):
                if scores.probabilities.shape != (1, len(header.classes)):
                    raise ValueError("its classes do not fit its weights")
        except (ValueError, LookupError, TypeError, RecursionError, msgspec.DecodeError) as error:
            raise StreamalError(f"the model is damaged: {error!r:.200}") from error
        return model

    def save(self, path: Path | str) -> None:
        """Write `model.npz`. The same model gives the same bytes."""
        with zipfile.ZipFile(path, "w") as archive:
            for name, part in sorted(self.parts().items()):
                with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                    np.save(member, np.frombuffer(part, np.uint8))

    @classmethod
    def load(cls, path: Path | str) -> Self:
        """Read what `save` wrote. Nothing in the file is run."""
        try:
            parts = _read_archive(path)
        except OSError as error:
            raise StreamalError(f"cannot read the model {path}: {error.strerror}") from error
        except zipfile.BadZipFile as error:
            raise StreamalError(f"{path} is not a streamal model, or it is cut short") from error
        except Exception as error:  # zipfile, its codecs and numpy each have their own
            raise StreamalError(f"{path} is not a streamal model: {error!r:.200}") from error
        if "head" not in parts:
            raise StreamalError(f"{path} is not a streamal model: it has no head")
        return cls.from_parts(parts)


def _read_header(line: bytes) -> _Header:
    found = msgspec.json.decode(line, type=_Format).format
    if found != FORMAT:
        raise StreamalError(
            f"the model has format {found} and this streamal reads format {FORMAT}: "
            "use the version of streamal that wrote it"
        )
    header = msgspec.json.decode(line, type=_Header)
    if len(header.miss_costs) != len(header.classes) or min(header.miss_costs) <= 0:
        raise ValueError("its miss costs do not fit its classes")
    return header


def _read_archive(path: Path | str) -> dict[str, bytes]:
    parts = {}
    with zipfile.ZipFile(path) as archive:
        if sum(info.file_size for info in archive.infolist()) > MAX_MODEL_BYTES:
            raise ValueError(f"it unpacks to more than {MAX_MODEL_BYTES} bytes")
        for info in archive.infolist():
            with archive.open(info) as member:
                # The header's shape is not trusted: a part is just the bytes that follow it.
                np.lib.format.read_magic(member)
                np.lib.format.read_array_header_1_0(member)
                parts[info.filename.removesuffix(".npy")] = member.read(info.file_size)
    return parts
