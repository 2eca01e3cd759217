"""The `[kafka]` table."""

from pydantic import Field

from streamal.settings.values import Names, Table


class KafkaSettings(Table):
    """How to reach the broker, and which topics to use."""

    bootstrap_servers: Names = Field(("localhost:9092",), description="Brokers, as host:port.")
    events_topic: str | None = Field(None, description="Where events arrive; else `NAME.events`.")
