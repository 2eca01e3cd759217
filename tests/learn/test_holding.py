"""What the trainer holds in a smaller form comes back whole, and stays within its bounds."""

import weakref

import msgspec
import numpy as np
import pytest
from scipy import sparse

from streamal.engine.stored import decode_example, encode_example, restore_book, shrink_example
from streamal.errors import StreamalError
from streamal.learn import cache
from streamal.learn.model import Model
from streamal.learn.packing import pack, unpack
from streamal.records import Event, Floats, Kept
from streamal.views.features import PRESENT, Features
from tests.engine.rig import Rig


@pytest.mark.parametrize("words", [1, 5000])
def test_an_event_comes_back_whole_from_a_shrunk_example(words):
    event = Event("x", {"a": "wörd " * words, "b": {"n": 0.1, "k": [None, 2]}}, {"note": 1}, 7)
    held = shrink_example(encode_example(Kept.of(event)))
    assert len(held) < 500
    assert decode_example(held).open() == event
    with pytest.raises(StreamalError, match="cannot be read"):
        decode_example(held[:-9])


def test_a_kept_view_that_is_no_view_names_its_event():
    with pytest.raises(StreamalError, match="stored event 'e7' cannot be read"):
        Kept("e7", {"a": msgspec.Raw(b"true")}).open()


class Arrays(msgspec.Struct):
    odd: Floats
    wide: Floats


def test_unpacked_arrays_take_no_memory_of_their_own():
    data = pack(Arrays(np.ones(3, np.float16), np.arange(5.0)))
    wide = unpack(data, Arrays).wide
    assert wide.tolist() == [0, 1, 2, 3, 4]
    assert np.shares_memory(wide, np.frombuffer(data, np.uint8))


def test_a_replicas_trainer_and_scorer_hold_one_copy_of_the_large_parts():
    rig = Rig()
    rig.run(3)
    trained = rig.trainer.model
    served = Model.from_parts(trained.parts())
    assert served.predictor.base is trained.predictor.base
    assert served.predictor.stage is trained.predictor.stage

    stage = weakref.ref(served.predictor.stage)
    del rig, trained, served
    assert stage() is None


def test_a_book_from_a_checkpoint_is_the_same_and_holds_each_id_once():
    rig = Rig()
    rig.run(3)
    book, _ = restore_book(rig.trainer.checkpoint(), ())
    assert book == rig.book
    assert {id(entry.event_id) for entry in book.requests.values()} == set(map(id, book.cases))


class Counted:
    """A cache whose features are the events' numbers, and the numbers that it has encoded."""

    def __init__(self, needed, useful):
        self.encoded = []
        self.cache = cache.FeatureCache(self.encode)
        self.cache.needed, self.cache.useful = needed, useful

    def encode(self, events):
        numbers = [int(event.id) for event in events]
        self.encoded += numbers
        column = np.array(numbers, np.float32).reshape(-1, 1)
        return Features({PRESENT: column > 0, "bag": sparse.csr_array(column)})

    def get(self, *numbers):
        features = self.cache.get([Kept(str(number), {}) for number in numbers])
        assert features["bag"].toarray().ravel().tolist() == list(numbers)


def test_the_cache_drops_what_was_used_longest_ago():
    counted = Counted(needed=1, useful=3)
    for numbers in [(0, 1, 2), (0,), (3,), (2, 0, 3), (1,)]:
        counted.get(*numbers)
    assert counted.encoded == [0, 1, 2, 3, 1]


def test_large_features_leave_only_those_that_are_needed(monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 1)
    counted = Counted(needed=2, useful=100)
    counted.get(1, 2, 3, 4)
    counted.get(2, 3, 4)
    assert counted.encoded == [1, 2, 3, 4, 2]
