from fractions import Fraction

import pytest

from streamal.errors import SettingsError
from streamal.settings import load_settings
from streamal.settings.values import Limits, Rate
from tests.engine.rig import DAY, settings


@pytest.mark.parametrize(
    ("budget", "limits"),
    [
        (2000, Limits(total=2000)),
        ("2.5%", Limits(share=Fraction(1, 40))),
        ("500/day", Limits(rates=(Rate(500, DAY),))),
        ("500 per Day", Limits(rates=(Rate(500, DAY),))),
        ("10/15m", Limits(rates=(Rate(10, 900),))),
        ("2000, 500/day, 2%", Limits(2000, Fraction(1, 50), (Rate(500, DAY),))),
        (["9", 7], Limits(total=7)),
    ],
)
def test_budgets(budget, limits):
    assert settings(budget=budget).budget == limits


@pytest.mark.parametrize("budget", ["-5", "1,000/day", "2,5%", "150%", "5/0s", "5/moon", 0.5, []])
def test_a_budget_that_is_wrong_or_ambiguous_is_refused(budget):
    with pytest.raises(SettingsError, match=r"^budget: "):
        settings(budget=budget)


def test_flags_override_variables_which_override_the_file(tmp_path, monkeypatch):
    path = tmp_path / "s.toml"
    path.write_text(
        'name = "file"\nclasses = [0, 1]\nbudget = 5\nseed = 1\n[kafka]\nevents_topic = "in"',
        encoding="utf-8-sig",
    )
    monkeypatch.setenv("STREAMAL_NAME", "variable")
    monkeypatch.setenv("STREAMAL_SEED", "2")
    monkeypatch.setenv("STREAMAL_KAFKA_BOOTSTRAP_SERVERS", "a:1, b:2")
    monkeypatch.setenv("STREAMAL_METRICS__PORT", "1")
    monkeypatch.setenv("STREAMAL_MISS_COST", '{"1": 20}')
    monkeypatch.setenv("STREAMAL_SERVICE_HOST", "set by Kubernetes")
    loaded = load_settings(path, {"name": "flag", "seed": None})
    assert (loaded.name, loaded.seed, loaded.classes) == ("flag", 2, ("0", "1"))
    assert (loaded.kafka.bootstrap_servers, loaded.kafka.events_topic) == (("a:1", "b:2"), "in")
    assert (loaded.metrics.port, loaded.miss_costs) == (1, (1, 20))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"max_pendng": 1}, "nearest known one is 'max_pending'"),
        ({"events_topic": "x"}, "nearest known one is 'kafka.events_topic'"),
        ({"kafka": {"budget": 1}}, "unknown setting 'kafka.budget'; .* is 'budget'"),
        ({"classes": ["a", "A "]}, "'a' is there twice"),
        ({"classes": ["a"]}, "classes: give at least 2$"),
        ({"classes": list(range(1001))}, "classes: give at most 1,000$"),
        ({"miss_cost": {"eggs": 2}}, "'eggs' is not one of"),
        ({"views": {"a": ["x"]}}, "exactly two views"),
        ({"views": {"a": ["x:categorical"], "b": ["y"]}}, "did you mean 'x:category'"),
        ({"request_ttl": "soon"}, "not a duration"),
        ({"classes": ["a", "b", "c"], "combiner": "and"}, "exactly two classes"),
    ],
)
def test_a_wrong_setting_is_explained(values, message):
    with pytest.raises(SettingsError, match=message):
        settings(**values)


def test_there_is_no_default_budget_and_a_misspelt_variable_is_an_error(monkeypatch):
    with pytest.raises(SettingsError, match=r"budget is not set: .* STREAMAL_BUDGET"):
        load_settings(None, {"classes": "a,b"})
    monkeypatch.setenv("STREAMAL_BUGDET", "5")
    with pytest.raises(SettingsError, match="did you mean STREAMAL_BUDGET"):
        load_settings()


def test_a_setting_added_below_the_views_is_named(tmp_path):
    path = tmp_path / "s.toml"
    path.write_text('classes = [0, 1]\nbudget = 5\n[views]\nname = ["a"]\nseed = ["b"]\n')
    assert list(load_settings(path).views) == ["name", "seed"]
    path.write_text(path.read_text() + 'text_model = "folder"')
    with pytest.raises(SettingsError, match=r"text_model is below \[views\]"):
        load_settings(path)
