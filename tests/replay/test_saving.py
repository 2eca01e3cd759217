"""The saving, and whether its interval can be believed."""

import numpy as np
import pytest

from streamal.replay.compare.saving import saving

ANSWERS = np.array([25, 40, 64, 100, 144, 200, 260, 328, 400])


def curves(speed, rng=None, seeds=5):
    """A learner that gets `speed` times as much out of each answer."""
    mean = np.tile(0.05 + 1.5 / np.sqrt(speed * ANSWERS), (seeds, 1))
    return mean * (1 + 0.08 * rng.normal(size=mean.shape)) if rng else mean


@pytest.mark.parametrize("speed", [0.5, 1, 3])
def test_the_saving_is_the_ratio_of_answers_for_the_same_error(speed):
    assert saving(ANSWERS, curves(speed), curves(1)).ratio == pytest.approx(speed, rel=0.02)


def test_nothing_is_claimed_beyond_the_measured_range():
    assert saving(ANSWERS, curves(1000), curves(1)).ratio == 400 / 25
    assert saving(ANSWERS, np.zeros((5, 9)), np.zeros((5, 9)))[:3] == (1, 1, 1)


@pytest.mark.parametrize("speed", [1, 2])
def test_the_interval_holds_the_truth(speed):
    rng = np.random.default_rng(0)
    found = [saving(ANSWERS, curves(speed, rng), curves(1, rng)) for _ in range(300)]
    assert np.mean([each.lower <= speed <= each.upper for each in found]) >= 0.92
    claimed = np.mean([each.lower > 1 for each in found])
    assert claimed <= 0.04 if speed == 1 else claimed >= 0.7
