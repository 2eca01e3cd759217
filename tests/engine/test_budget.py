from collections import Counter

import numpy as np
import pytest

from streamal.engine.inputs import Resume
from tests.engine.rig import DAY, START, Rig


def plain(**values):
    return Rig(strategy="random", repeats="off", audit_share=0, **values)


def live(rig, days, at_work, minutes=30):
    """The times of the requests, with labellers who clear the queue while at work."""
    times, queue = [], []
    for _ in range(days * 24 * 60 // minutes):
        requests = rig.feed(10, minutes * 60)
        times += [rig.now] * len(requests)
        queue += requests
        if at_work((rig.now - START) % DAY / 3600):
            for request in queue:
                rig.answer(request, None)
            queue = []
    return np.array(times)


def busiest(times, seconds):
    return (np.searchsorted(times, times + seconds, "right") - np.arange(len(times))).max()


def test_a_total_alone_implies_five_percent_of_the_events():
    rig = plain(budget=30)
    rig.run(4, size=100)
    assert rig.book.spent == 20
    rig.run(10, size=100)
    assert rig.book.spent == 30
    assert rig.trainer.status(rig.now).remaining == 0
    assert rig.notices.count("budget_spent") == 1


def test_a_summary_that_is_read_again_with_other_bounds_earns_nothing_twice():
    rig = plain(budget="10%")
    events = rig.events(150)
    rig.trainer.receive(rig.summarise(events[:100]), rig.now)
    rig.step()
    rig.restart()
    rig.offset = 50
    summary = rig.summarise(events[50:])
    for _ in range(2):
        rig.trainer.receive(summary, rig.now)
    rig.step()
    assert (rig.book.events, rig.book.spent) == (150, 15)
    assert len({request.event_id for request in rig.sent}) == 15


def test_a_rate_is_paced_and_holds_in_any_window():
    times = live(plain(budget="100/day"), 4, lambda hour: True)
    assert busiest(times, DAY) == 100
    assert busiest(times, 6 * 3600) <= 10 + 25 + 2  # the opening, the pace, one more step
    assert len(times) >= 380


def test_restarts_do_not_renew_a_rate():
    rig = plain(budget="100/day")
    for _ in range(20):
        for request in rig.feed(50, 1):
            rig.answer(request, None)
        rig.restart()
    assert rig.book.spent == 10


def test_people_who_work_eight_hours_get_the_whole_days_budget():
    rig = plain(budget="100/day", max_pending=20)
    times = live(rig, 6, lambda hour: 9 <= hour < 17)
    assert busiest(times, DAY) <= 100
    assert min(Counter((times - START) // DAY)[day] for day in range(1, 6)) >= 92


def test_a_long_silence_does_not_turn_into_one_burst_a_day_for_ever():
    rig = plain(budget="100/day")
    rig.feed(500)
    rig.now += 10 * DAY
    times = live(rig, 4, lambda hour: True)
    assert busiest(times, DAY) <= 100
    assert busiest(times[times > times[0] + 2 * DAY], 6 * 3600) <= 40


def test_pending_requests_are_capped_and_expiry_makes_room():
    rig = plain(budget="100%", max_pending=30, request_ttl="1h")
    for _ in range(5):
        rig.feed(40, 60)
    assert rig.book.spent == 30
    assert len(rig.step(3600)) == 30
    assert rig.trainer.status(rig.now).pending == 30
    assert rig.notices.count("requests_expired") == 1


@pytest.mark.parametrize(("budget", "spent"), [(["10", "10%"], 20), (["35", "10%"], 35)])
def test_a_changed_total_counts_what_was_spent_before(budget, spent):
    rig = plain(budget=["20", "10%"], cost_per_answer=0.5)
    rig.run(5)
    rig.restart(budget=budget, cost_per_answer=2)
    rig.run(5)
    assert rig.book.spent == spent
    assert rig.book.spend == 20 * 0.5 + (spent - 20) * 2


def test_a_changed_share_applies_to_the_events_from_then_on():
    rig = plain(budget="2%")
    rig.run(10, size=100)
    rig.restart(budget="10%")
    rig.run(1, size=100)
    assert rig.book.spent == 20 + 10


def test_events_that_only_a_checkpoint_had_counted_earn_nothing_twice():
    rig = plain(budget="10%")
    rig.feed(2)
    events = rig.events(5)
    rig.trainer.receive(rig.summarise(events), rig.now)
    rig.step()
    rig.save_checkpoint()
    rig.restart()
    rig.trainer.command(Resume(), rig.now)
    rig.step()
    rig.checkpoint, rig.offset = (None, 0), 2
    rig.restart()
    rig.trainer.receive(rig.summarise(events), rig.now)
    rig.step()
    assert (rig.book.events, rig.book.spent) == (7, 0)
