"""A flat topic of made-up reviews, and a way to run commands in this process."""

import json
import random

from streamal.cli import main
from tests.programs import wait_for
from tests.service.plain import admin, produce

SECRET = "c4rd-numb3r"
MAPPING = """
id_field = "review_id"
[views]
title = ["summary"]
body = ["text", "stars", "customer.country"]
"""


def label_of(number):
    return "return" if number % 3 == 0 else "keep"


def review(number):
    """Only `card`, `customer.email` and `note` are private, and each holds SECRET."""
    rng = random.Random(number)
    bad = label_of(number) == "return"
    words = ["awful", "broken", "small", "late"] if bad else ["lovely", "soft", "great", "fits"]
    return {
        "review_id": f"r{number}",
        "summary": " ".join(rng.sample(words, 2)),
        "text": "it was " + " and ".join(rng.sample(words, 3)),
        "stars": rng.randint(1, 3) if bad else rng.randint(3, 5),
        "customer": {"country": rng.choice(["fr", "de"]), "email": f"{SECRET}@example.com"},
        "card": f"{SECRET}-{number}",
        f"note-{number % 2}": {"deep": [SECRET]},
    }


def write_config(folder, broker, name, more=MAPPING, budget="20%", kafka=""):
    config = folder / "streamal.toml"
    config.write_text(
        f'name = "{name}"\nclasses = ["keep", "return"]\nbudget = {json.dumps(budget)}\n'
        f"cost_per_answer = 0.5\n{more}\n[metrics]\nport = 0\n"
        f'[kafka]\nbootstrap_servers = "{broker}"\npartitions = 1\n{kafka}\n'
    )
    return config


def fill_topic(broker, topic, values):
    with admin(broker) as client:
        client.create_topics({topic: {"num_partitions": 1, "replication_factor": 1}})
        wait_for(lambda: client.describe_topics([topic])[0]["partitions"], "the topic")
    produce(broker, topic, values)


def run(capsys, *arguments):
    """The output and the notes of a command that succeeds."""
    status = main(list(map(str, arguments)))
    out, err = capsys.readouterr()
    assert status == 0, err
    return out, err


def refusal(capsys, *arguments):
    """The one line of a command that fails."""
    assert main(list(map(str, arguments))) != 0
    (line,) = capsys.readouterr().err.splitlines()
    return line
