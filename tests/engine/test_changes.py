import pytest

from streamal.engine.ledger import decode_entry
from streamal.engine.stored import Saved
from streamal.engine.trainer import Trainer
from streamal.errors import SettingsError
from streamal.records import Event
from tests.engine.rig import START, Rig, settings


@pytest.fixture
def rig():
    rig = Rig(repeats="off", audit_share=0.2)
    rig.run(6)
    return rig


def labels(rig):
    rig.step()
    return {event_id: settled.label for event_id, settled in rig.labels.items()}


@pytest.mark.parametrize(
    "change",
    [
        {"learner": "naive_bayes.GaussianNB"},
        {"strategy": "contention", "audit_share": 0},
        {"classes": ["spam", "eggs", "ham"]},
    ],
)
def test_other_methods_and_added_classes_keep_every_label(rig, change):
    before = labels(rig)
    rig.restart(**change)
    assert labels(rig) == before
    assert rig.trainer.model.classes == rig.settings.classes
    assert rig.feed(100)


def test_a_class_that_vanishes_stops_the_start_with_the_remedy(rig):
    with pytest.raises(SettingsError, match=r'\[changed_classes\], write "spam" = "new"'):
        rig.restart(classes=["ham", "junk"])


def test_a_renamed_class_maps_old_labels_and_late_answers(rig):
    late, before = rig.feed(50)[0], labels(rig)
    rig.restart(classes=["ham", "junk"], changed_classes={"spam": "junk"})
    rig.step()
    rig.restart(changed_classes={})
    rig.answer(late, "spam")
    renamed = {key: label.replace("spam", "junk") for key, label in before.items()}
    assert labels(rig) == renamed | {late.event_id: "junk"}


def test_a_class_that_is_only_respelt_needs_no_mapping(rig):
    before = labels(rig)
    rig.restart(classes=["Ham", "Spam"])
    assert labels(rig) == {key: label.title() for key, label in before.items()}


def test_classes_may_change_freely_before_the_first_request():
    rig = Rig()
    rig.step()
    rig.restart(classes=["keep", "return"])
    assert rig.feed(50)[0].classes == ("keep", "return")


def test_merged_classes_keep_their_labels(rig):
    before = labels(rig)
    rig.restart(classes=["mail", "post"], changed_classes={"ham": "mail", "spam": "mail"})
    assert labels(rig) == dict.fromkeys(before, "mail")


def test_a_split_class_is_asked_again_once(rig):
    late, before = rig.feed(50)[0], labels(rig)
    spam = {key for key, label in before.items() if label == "spam"}
    rig.restart(classes=["ham", "spam", "scam"], changed_classes={"spam": ["spam", "scam"]})
    rig.answer(late, "spam")
    assert set(labels(rig)) == set(before) - spam
    rig.run(12)
    assert {r.event_id for r in rig.sent if r.round == 2} == spam | {late.event_id}
    after = labels(rig)
    assert spam < set(after)
    rig.restart(classes=["ham", "spam", "scam", "eggs"])
    assert labels(rig) == after


def test_a_renamed_class_reaches_the_labels_topic_while_a_repeat_is_open():
    rig = Rig(repeats="off", audit_share=0)
    request = rig.feed(50)[0]
    rig.answer(request, "spam", None)
    rig.step()
    rig.restart(repeats="certified", classes=["ham", "junk"], changed_classes={"spam": "junk"})
    assert request.event_id in [again.event_id for again in rig.feed(50)]
    assert labels(rig) == {request.event_id: "junk"}


def test_a_dropped_class_takes_only_its_own_labels(rig):
    ham = {key: label for key, label in labels(rig).items() if label == "ham"}
    rig.restart(classes=["ham", "eggs"], changed_classes={"spam": []})
    assert labels(rig) == ham


def test_a_renamed_view_keeps_its_examples(rig):
    count = len(labels(rig))
    with pytest.raises(SettingsError, match=r'\[renamed_views\], write "left" = "west"'):
        rig.restart(views={"west": ["a"], "right": ["b"]})
    rig.restart(renamed_views={"left": "west"})
    rig.step()
    rig.restart(renamed_views={})
    rig.step()
    assert rig.trainer.model.views == ("right", "west")
    assert rig.trainer.status(rig.now).labels == count
    probes = [Event("a", {"west": [-1, -1, -1]}), Event("b", {"west": [2, 2, 2]})]
    assert rig.trainer.model.score(probes).labels.tolist() == [0, 1]


def test_a_view_cannot_take_the_others_name(rig):
    with pytest.raises(SettingsError, match="the other view's name"):
        rig.restart(renamed_views={"left": "right"})


def test_another_services_ledger_is_refused():
    entries = Trainer(settings(), START, source="reviews").step(START).entries
    with pytest.raises(SettingsError, match="give each service its own name"):
        Trainer(settings(), START, saved=Saved(None, entries, {}), source="payments")


def test_one_odd_event_does_not_name_the_views():
    rig = Rig()
    odd = Event("odd", {"lfet": [1], "right": [2]})
    rig.trainer.receive(rig.summarise([odd, *rig.events(50)]), rig.now)
    rig.run(2)
    assert rig.trainer.model.views == ("left", "right")


def test_a_view_that_turns_up_late_is_taken_in():
    rig = Rig()
    rig.view_names = ["right"]
    rig.run(3)
    rig.view_names = ["left", "right"]
    rig.run(3)
    assert rig.trainer.model.views == ("left", "right")


def test_an_idle_trainer_writes_nothing(rig):
    size = len(rig.ledger)
    for _ in range(5):
        rig.step(3600)
    assert [decode_entry(raw) for raw in rig.ledger[size:]] == []


def view_errors(rig):
    return {name: e.estimate for name, e in rig.trainer.status(rig.now).audit.error.items()}


def test_a_renamed_view_keeps_its_own_audit():
    rig = Rig(repeats="off", audit_share=0.8, budget="20%")
    rig.run(10)
    before = view_errors(rig)
    assert before["left"] != before["right"]
    rig.restart(renamed_views={"left": "west"})
    rig.step()
    before["west"] = before.pop("left")
    assert view_errors(rig) == before


def test_a_view_that_turns_up_late_does_not_inherit_the_others_audit():
    rig = Rig(repeats="off", audit_share=0.8, budget="20%")
    rig.view_names = ["right"]
    rig.run(5)
    before = view_errors(rig)
    assert set(before) == {"combined", "right"}
    rig.view_names = ["left", "right"]
    rig.trainer.receive(rig.summarise(rig.events(1)), rig.now)
    rig.step()
    assert rig.book.views == ("left", "right")
    assert view_errors(rig) == before
    rig.restart()
    assert view_errors(rig) == before
