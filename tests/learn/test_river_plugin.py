import numpy as np
import pytest

from streamal.engine.inputs import ForgetEvent
from streamal.errors import SettingsError
from streamal.learn import river_plugin
from streamal.learn.model import Model
from streamal.replay.driver import replay
from streamal.replay.synthetic import numeric_stream, text_stream
from tests.engine.rig import Rig

LOGISTIC = "preprocessing.StandardScaler | linear_model.LogisticRegression"


@pytest.mark.parametrize(
    ("learner", "stream", "classes"),
    [
        (LOGISTIC, numeric_stream, "ab"),
        (LOGISTIC, numeric_stream, "abc"),
        ("tree.HoeffdingTreeClassifier", numeric_stream, "abc"),
        ("naive_bayes.MultinomialNB", text_stream, "ab"),
    ],
)
def test_a_named_classifier_learns(learner, stream, classes):
    rows = list(stream(600, classes=classes))
    predictions = replay(rows, 90, learner=learner).predictions
    wrong = [p.label != row["label"] for p, row in zip(predictions, rows, strict=True)]
    assert np.mean(wrong[-200:]) < 0.2


def test_a_scorer_that_replays_the_examples_has_the_trainers_model(tmp_path, monkeypatch):
    monkeypatch.setattr(river_plugin, "PART_EXAMPLES", 8)
    rig = Rig(learner="forest.ARFClassifier", learner_options={"n_models": 2})
    probes, served, history = rig.events(10), None, []
    for batch in range(5):
        rig.run(1)
        if batch == 3:
            erased = rig.sent[0]
            rig.trainer.command(ForgetEvent(erased.event_id), rig.now)
            rig.step()
        served = Model.from_parts(rig.trainer.model.parts(), served)
        history.append((served, rig.trainer.model.score(probes).probabilities))
    served.save(tmp_path / "model.npz")
    history.append((Model.load(tmp_path / "model.npz"), history[-1][1]))
    for model, expected in history:
        assert np.allclose(model.score(probes).probabilities, expected)
    content = str(erased.event["left"]).replace(" ", "").encode()
    assert content in b"".join(history[0][0].parts().values())
    assert content not in b"".join(served.parts().values())


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"learner": "tree.Nothing"}, "not a river classifier"),
        ({"learner": "datasets.Phishing"}, "not a river classifier"),
        ({"learner": "os.Popen"}, "not a river classifier"),
        ({"learner": LOGISTIC, "learner_options": {"depth": 1}}, "learner_options do not suit"),
    ],
)
def test_a_wrong_learner_stops_the_start(values, message):
    with pytest.raises(SettingsError, match=message):
        Rig(**values)
