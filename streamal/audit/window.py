"""Choose the draws that a report describes, without looking at what their answers say."""

import numpy as np

from streamal.audit.table import Draws

WARM_UP = 0.2  # of the events: the model was still much worse then
MIN_DRAWS = 30  # before a drift's aftermath gets a window of its own
FULL_WINDOW_DRAWS = 3000  # older draws say more about the past than they add in precision
FRESHNESS = 0.95  # give up this little precision for a later start
PENDING_TOLERANCE = 0.1


def after(draws: Draws, position: int) -> Draws:
    """The draws whose strata begin at `position` or later."""
    earlier = np.flatnonzero(draws.rows["start"] < position)
    return draws[earlier[-1] + 1 :] if len(earlier) else draws


def answered_part(draws: Draws) -> Draws:
    """Leave off the newest strata, as far back as many of their answers are still awaited."""
    gain = np.cumsum(((draws.rows["pending"] - PENDING_TOLERANCE) * draws.size)[::-1])[::-1]
    gain = np.where(draws.opens, gain, 0)
    if not len(draws) or gain.max() <= 0:
        return draws
    part = draws[: int(np.argmax(gain))]
    # Labellers who leave requests open all along have no such tail.
    return part if 2 * part.answered.sum() >= draws.answered.sum() else draws


def choose(draws: Draws, drifts: list[int]) -> Draws:
    """The latest run that is nearly as precise as any that leaves out the warm-up."""
    for position in reversed(drifts):
        if len(recent := after(draws, position)) >= MIN_DRAWS:
            draws = recent
            break
    if not len(draws):
        return draws
    size = draws.size[::-1]
    events = np.cumsum(size)[::-1]
    effective = np.minimum(events**2 / np.cumsum(size * size)[::-1], FULL_WINDOW_DRAWS)
    allowed = draws.opens & (events <= (1 - WARM_UP) * events[0])
    if len(draws) < MIN_DRAWS or not allowed.any():
        return draws
    # A window of many draws is never given up for a few, even if they are evenly weighted.
    allowed &= effective >= FRESHNESS * effective[allowed].max()
    start = int(np.flatnonzero(allowed)[-1])
    return draws[start:] if effective[start] >= effective[0] / 2 else draws


def lost_events(draws: Draws) -> float:
    """Events between the strata, which no draw could reach: a restart loses the open stratum."""
    return float(np.maximum(draws.rows["start"][1:] - draws.rows["end"][:-1], 0).sum())
