import tracemalloc

import msgspec
import numpy as np

from streamal.engine import scorer
from streamal.engine.predictions import predictions
from streamal.engine.scorer import Scorer
from streamal.records import Event
from tests.engine.rig import Rig, settings


def test_what_is_passed_on_is_bounded_each_second_and_stands_for_every_event():
    rig = Rig()
    rig.run(4)
    events, passed = rig.events(10_000), []
    for _ in range(4):
        summary = rig.summarise(events)
        passed.append((len(summary.sample), len(summary.candidates)))
        assert round(sum(sighting.weight for sighting in summary.sample)) == 10_000
        rig.now += 1
    sampled, candidates = np.sum(passed[2:], axis=0)
    assert sampled == 2 * scorer.SAMPLE_PER_SECOND
    assert 0 < candidates <= 3 * scorer.CANDIDATES_PER_SECOND


def test_the_sample_is_uniform_over_the_batches_of_a_summary():
    engine, events = (
        Scorer(settings()),
        [Event(str(n), {"a": "x"}) for n in range(scorer.SAMPLE_BURST)],
    )
    engine.score(events, 0, predict=False)
    engine.summarise([])
    counts = np.zeros(4)
    for second in range(1, 51):
        for start in range(0, 1000, 250):
            engine.score(events[start : start + 250], second, predict=False)
        for sighting in engine.summarise([]).sample:
            counts[sighting.event.position // 250] += 1
    assert np.allclose(counts / counts.sum(), 0.25, atol=0.04)


def test_a_summary_of_large_events_stays_small():
    engine = Scorer(settings())
    engine.score([Event(str(n), {"a": "x" * 900_000}) for n in range(50)], 0, predict=False)
    summary = engine.summarise([])
    assert 0 < len(msgspec.json.encode(summary)) < 4_000_000
    assert round(sum(sighting.weight for sighting in summary.sample)) == 50


def test_large_events_are_let_go_of_before_the_summary():
    engine = Scorer(settings())
    tracemalloc.start()
    for number in range(100):
        engine.score([Event(str(number), {"a": "x" * 500_000})], 0, predict=False)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < scorer.SAMPLE_BYTES + 1_000_000


def test_a_sighting_carries_the_prediction_of_the_model_in_service_on_arrival():
    rig = Rig()
    rig.run(1)
    early = rig.trainer.model
    rig.run(6)
    engine, expected = Scorer(rig.settings), []
    for model in (None, early, rig.trainer.model):
        engine.model, events = model, rig.events(100)
        engine.score(events, 0, predict=False)
        expected += [prediction.label for prediction in predictions(model, events)]
    guesses = [sighting.guess for sighting in engine.summarise([]).sample]
    assert [guess and rig.settings.classes[guess.label] for guess in guesses] == expected
