"""The fastest peer: Quix Streams with river's EntropySampler. It runs in its own environment.

    python peer.py BOOTSTRAP NAME EVENTS_TOPIC KIND LABELS PREDICT

It keeps Quix's defaults (at least once, orjson, a commit every 5 s), and reads both its input
topics in one application.
"""

import sys
import tempfile

from quixstreams import Application
from river import active, feature_extraction, linear_model, preprocessing

bootstrap, name, events_topic, kind, labels, predict = sys.argv[1:]
is_text = kind == "text"
encoder = feature_extraction.TFIDF() if is_text else preprocessing.StandardScaler()
sampler = active.EntropySampler(encoder | linear_model.LogisticRegression(), seed=0)
pending = {}
seen = asked = 0

state = tempfile.TemporaryDirectory()
app = Application(
    bootstrap, consumer_group=name, auto_offset_reset="earliest", state_dir=state.name
)


def score(event):
    global seen, asked
    if not seen:
        print("partitions_assigned", flush=True)
    seen += 1
    first, second = event["views"].values()
    features = f"{first} {second}" if is_text else first | second
    probabilities, wanted = sampler.query_proba_one(features)
    ask = wanted and asked < int(labels)
    if ask:
        asked += 1
        pending[event["id"]] = features
    return event, probabilities, ask


def request(scored):
    event = scored[0]
    return {"request_id": event["id"], "event_id": event["id"], "event": event["views"]}


def prediction(scored):
    event, probabilities, _ = scored
    named = {"no": probabilities[False], "yes": probabilities[True]}
    return {"id": event["id"], "label": max(named, key=named.get), "probabilities": named}


def learn(answer):
    sampler.learn_one(pending.pop(answer["request_id"]), answer["label"] == "yes")


def send_request(scored):
    if scored[2]:
        message = requests.serialize(value=request(scored))
        producer.produce(requests.name, message.value)


requests = app.topic(f"{name}.requests")
# Branching a dataframe copies every value, so the rare requests take a producer of their own.
with app.get_producer() as producer:
    scored_events = app.dataframe(app.topic(events_topic)).apply(score).update(send_request)
    if predict == "True":
        scored_events.apply(prediction).to_topic(app.topic(f"{name}.predictions"))
    app.dataframe(app.topic(f"{name}.answers")).update(learn)
    app.run()
