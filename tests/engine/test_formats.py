"""What an earlier release stored must open whole."""

import json
import zlib
from pathlib import Path
from typing import get_args

import numpy as np
import pytest

from streamal.engine.ledger import Entry, decode_entry
from streamal.engine.stored import CheckpointError, Saved, decode_example, restore_book
from streamal.engine.trainer import Trainer
from streamal.errors import StreamalError
from streamal.learn.model import Model
from streamal.records import Event
from tests.engine.rig import settings

SAMPLES = Path(__file__).parent / "samples"
LEDGER = (SAMPLES / "ledger-1.jsonl").read_bytes().splitlines()
EXAMPLES = (SAMPLES / "examples-1.jsonl").read_bytes().splitlines()
CHECKPOINT = (SAMPLES / "checkpoint-1.bin").read_bytes()


@pytest.mark.parametrize(
    ("checkpoint", "lines"), [(None, LEDGER), (CHECKPOINT, [])], ids=["ledger", "checkpoint"]
)
def test_version_1_opens_whole(checkpoint, lines):
    now = decode_entry(LEDGER[-1]).at
    examples = {decode_example(raw).id: raw for raw in EXAMPLES}
    saved = Saved(checkpoint, map(decode_entry, lines), examples)
    trainer = Trainer(settings(), now, saved=saved)
    trainer.step(now)
    status = trainer.status(now)
    assert (status.events, status.spend, status.pending, status.labels) == (73, 5.25, 3, 16)
    assert (status.paused, status.drifts, status.answers["skipped"]) == (True, 1, 1)
    assert trainer.model.views == ("left", "right")
    assert decode_example(examples["imported"]).open().shown == {"note": "å"}


@pytest.mark.parametrize("kind", ["kernel", "student", "river"])
def test_a_model_of_version_1_predicts_as_it_did(kind):
    expected, name = json.loads((SAMPLES / "models-1.json").read_text()), f"model-1-{kind}.npz"
    scores = Model.load(SAMPLES / name).score([Event("", views) for views in expected["views"]])
    # A quantised text model rounds differently on each kind of processor.
    tolerance = 0.03 if kind == "kernel" else 1e-4
    assert np.allclose(scores.probabilities, expected["probabilities"][name], atol=tolerance)


def test_the_sample_has_every_kind_of_entry_and_its_checkpoint_agrees():
    entries = list(map(decode_entry, LEDGER))
    assert set(map(type, entries)) == set(get_args(Entry))
    book, sample = restore_book(CHECKPOINT, [])
    assert book == restore_book(None, entries)[0]
    assert len(sample) == 3


def test_what_a_newer_release_wrote_is_refused():
    def newer(raw):
        return raw.replace(b'"format":1', b'"format":99')

    with pytest.raises(StreamalError, match="upgrade streamal"):
        restore_book(None, [decode_entry(newer(LEDGER[0]))])
    with pytest.raises(StreamalError, match="upgrade streamal"):
        decode_example(newer(EXAMPLES[0]))
    parts = Model.load(SAMPLES / "model-1-river.npz").parts()
    with pytest.raises(StreamalError, match="has format 99"):
        Model.from_parts(parts | {"head": newer(parts["head"])})
    with pytest.raises(CheckpointError, match="newer release"):
        restore_book(zlib.compress(newer(zlib.decompress(CHECKPOINT))), [])


def test_a_record_that_is_cut_short_is_explained():
    with pytest.raises(StreamalError, match="cannot read"):
        decode_entry(LEDGER[0][:-5])
    with pytest.raises(StreamalError, match="cannot be read"):
        decode_example(EXAMPLES[0][:-5])
    with pytest.raises(CheckpointError, match="cannot be read"):
        restore_book(CHECKPOINT[:-5], [])


def test_a_ledger_that_has_lost_its_start_is_refused():
    with pytest.raises(StreamalError, match="lost its first records"):
        restore_book(None, map(decode_entry, LEDGER[5:]))
