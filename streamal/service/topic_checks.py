"""Whether topics that someone else created or altered still keep the promises."""

from streamal.errors import SettingsError
from streamal.service.clients import MAX_WRITTEN_BYTES, AccessError
from streamal.service.topics import CONFIGS, Topic

Configs = dict[str, dict[str, str]]

_PRECIOUS = ("ledger", "examples", "answers")
_HOLD_EVENTS = ("candidates", "examples", "requests")


def check_topics(topics: dict[str, Topic], configs: Configs) -> list[str]:
    """Raise if Kafka could delete a label or a record of spend. Return the lesser worries."""
    for role in ("ledger", "examples"):
        if role in topics:
            _check_kept(role, topics[role], configs[role])
    if "ledger" in topics and topics["ledger"].partition_count != 1:
        raise SettingsError(
            f"the topic {topics['ledger'].name} must have exactly one partition, "
            "since the order of its records matters"
        )
    warnings = []
    if thin := [
        topics[r].name for r in _PRECIOUS if r in topics and _copies(topics, configs, r) < 2
    ]:
        warnings.append(
            f"{', '.join(thin)}: one lost disk can lose labels; "
            "in production use 3 replicas and min.insync.replicas=2"
        )
    warnings += [
        f"{topics[role].name} is not compacted, so `forget` cannot erase from it"
        for role in ("examples", "state")
        if "compact" not in configs.get(role, {}).get("cleanup.policy", "compact")
    ]
    if (limit := record_limit(configs)) < MAX_WRITTEN_BYTES:
        warnings.append(
            f"max.message.bytes is {limit} on one of {', '.join(_HOLD_EVENTS)}, so larger events "
            f"are never asked about; {MAX_WRITTEN_BYTES} fits any"
        )
    return warnings


def record_limit(configs: Configs) -> int:
    """The largest record that every topic which holds events accepts."""
    limits = (configs.get(role, {}).get("max.message.bytes") for role in _HOLD_EVENTS)
    return min([MAX_WRITTEN_BYTES, *(int(limit) for limit in limits if limit)])


def _copies(topics: dict[str, Topic], configs: Configs, role: str) -> int:
    return min(topics[role].replicas, int(configs[role].get("min.insync.replicas", 2)))


def _check_kept(role: str, topic: Topic, config: dict[str, str]) -> None:
    if not config:
        raise AccessError(
            f"cannot read the settings of the topic {topic.name}, to check that nothing in it "
            "expires: grant DescribeConfigs on it"
        )
    policy = config["cleanup.policy"]
    unsafe = []
    if "delete" in policy:
        unsafe += [key for key in ("retention.ms", "retention.bytes") if int(config[key]) >= 0]
    if (role == "ledger" and "compact" in policy) or (role == "examples" and unsafe):
        unsafe = ["cleanup.policy", *(unsafe if role == "ledger" else [])]
    if topic.replicas > 1 and config.get("unclean.leader.election.enable") == "true":
        unsafe.append("unclean.leader.election.enable")
    if unsafe:
        found = ", ".join(f"{key}={config[key]}" for key in unsafe)
        wanted = ",".join(f"{key}={CONFIGS[role][key]}" for key in unsafe)
        raise SettingsError(
            f"Kafka could delete paid labels from the topic {topic.name}, which has {found}. "
            f"Run: kafka-configs.sh --bootstrap-server BROKER --alter --topic {topic.name} "
            f"--add-config {wanted}"
        )
