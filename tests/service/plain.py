"""The world outside the service: events, labellers and readers. Nothing here imports streamal."""

import json
import random
import threading
from contextlib import closing

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition

CLASSES = ["keep", "return"]
FEATURES = 8
PATIENT = {"reconnect_backoff_max_ms": 500, "metrics_enabled": False}  # brokers come and go


def truth(event_id):
    """Ids are numbers after one letter, and decide the event."""
    return random.Random(f"class {event_id}").choice(CLASSES)


def make_event(number):
    """Two noisy views of the class. Either alone errs on about 13% of events, and both on 5%."""
    event_id = f"e{number}"
    rng = random.Random(event_id)
    mean = 0.4 if truth(event_id) == CLASSES[0] else -0.4
    views = {
        view: {f"{view}{i}": round(rng.gauss(mean * (-1) ** i, 1), 3) for i in range(FEATURES)}
        for view in ("left", "right")
    }
    return {"id": event_id, "views": views}


def as_bytes(value):
    return value if value is None or isinstance(value, bytes) else json.dumps(value).encode()


def produce(broker, topic, values, key=None, partition=None, **options):
    """Send values, which are JSON unless they are bytes or None. Return their offsets."""
    options = {"linger_ms": 20} | options
    with closing(KafkaProducer(bootstrap_servers=broker, **options)) as producer:
        futures = [producer.send(topic, as_bytes(v), key, partition=partition) for v in values]
        return [future.get(120).offset for future in futures]


def admin(broker):
    return KafkaAdminClient(bootstrap_servers=broker)


def read_records(broker, topic, isolation="read_uncommitted"):
    """All that a topic holds now."""
    with admin(broker) as client:
        (described,) = client.describe_topics([topic])
    partitions = [TopicPartition(topic, p["partition_index"]) for p in described["partitions"]]
    records = []
    with KafkaConsumer(
        bootstrap_servers=broker,
        isolation_level=isolation,
        auto_offset_reset="earliest",
        fetch_max_wait_ms=50,
        max_poll_records=10_000,
    ) as consumer:
        consumer.assign(partitions)
        for partition, end in consumer.end_offsets(partitions).items():
            while (consumer.position(partition) or 0) < end:
                records += [record for batch in consumer.poll(50).values() for record in batch]
    return records


def read_json(broker, topic, isolation="read_uncommitted"):
    return [r.value and json.loads(r.value) for r in read_records(broker, topic, isolation)]


def compacted(broker, topic):
    """What compaction will leave of a topic."""
    latest = {record.key: record.value for record in read_records(broker, topic, "read_committed")}
    return {key.decode(): value for key, value in latest.items() if value is not None}


class Worker(threading.Thread):
    """A context manager that runs `work` in the background, and raises what it raised."""

    def __init__(self):
        super().__init__(daemon=True)
        self.stopping = threading.Event()
        self.error = None

    def run(self):
        try:
            self.work()
        except Exception as error:
            self.error = error

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self.join()
        if self.error:
            raise self.error


class Feeder(Worker):
    """Sends `rate` events a second, numbered from `first`."""

    def __init__(self, broker, topic, rate, first=0):
        super().__init__()
        self.broker, self.topic, self.rate, self.next = broker, topic, rate, first

    def work(self):
        with closing(
            KafkaProducer(bootstrap_servers=self.broker, linger_ms=20, **PATIENT)
        ) as producer:
            while not self.stopping.wait(0.25):
                numbers = range(self.next, self.next + self.rate // 4)
                for number in numbers:
                    producer.send(self.topic, as_bytes(make_event(number)), partition=number % 2)
                self.next = numbers.stop


def follow(broker, topics, stopping):
    """Records as they arrive on partition 0, committed or not, as most consumers read them."""
    with KafkaConsumer(bootstrap_servers=broker, auto_offset_reset="earliest", **PATIENT) as reader:
        reader.assign([TopicPartition(topic, 0) for topic in topics])
        while not stopping.is_set():
            yield from (record for batch in reader.poll(500).values() for record in batch)


class Labeller(Worker):
    """A crowd that answers each request id once, wrongly with the chance `noise`.

    With the chance `sloppiness` it sends the answer twice, and a second person's too.
    """

    CROWD = ("ann", "bo", "cy", "di", "ed")

    def __init__(self, broker, name, noise=0.0, sloppiness=0.0, seed=0):
        super().__init__()
        self.broker, self.service, self.noise, self.sloppiness = broker, name, noise, sloppiness
        self.answered = {}
        self.rng = random.Random(seed)

    def answer(self, request):
        label = truth(request["event_id"])
        if self.rng.random() < self.noise:
            label = CLASSES[1 - CLASSES.index(label)]
        free = [who for who in self.CROWD if who not in request["exclude_labellers"]]
        who = self.rng.choice(free or self.CROWD)
        return {"request_id": request["request_id"], "label": label, "labeller": who}

    def work(self):
        with closing(KafkaProducer(bootstrap_servers=self.broker, **PATIENT)) as producer:
            for record in follow(self.broker, [f"{self.service}.requests"], self.stopping):
                request = json.loads(record.value)
                if request["request_id"] in self.answered:
                    continue
                answers = [self.answered.setdefault(request["request_id"], self.answer(request))]
                if self.rng.random() < self.sloppiness:
                    answers += [answers[0], answers[0] | {"labeller": "passer-by"}]
                for answer in answers:
                    producer.send(f"{self.service}.answers", as_bytes(answer))
