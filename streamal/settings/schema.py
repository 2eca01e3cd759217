"""Every setting, with its default and the description that the reference shows."""

from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from streamal.settings.kafka import KafkaSettings
from streamal.settings.values import (
    FieldType,
    Limits,
    Name,
    Names,
    Seconds,
    Table,
    fold_name,
    parse_budget,
    parse_table,
    split_field,
)

MAX_CLASSES = 1000

StrategyName = Literal["auto", "contention", "contention-agreement", "margin", "random"]
CombinerName = Literal["auto", "and", "or", "beta-test"]
RepeatsName = Literal["adaptive", "certified", "doubling", "off"]
Ratio = Annotated[float, Field(gt=0, lt=1)]
FromJson = BeforeValidator(parse_table)


class PaperSettings(Table):
    """The constants that the two papers leave to the user."""

    m0: int = Field(20, ge=1, description="Random labels before the first round.")
    m: int = Field(10, ge=1, description="Contention points labelled in each round.")
    rounds: int | None = Field(
        None, ge=0, description="Rounds after the random labels; else until the budget ends."
    )
    beta: float = Field(
        0.4, gt=0, le=1, description="For `beta-test`: the least gap between the classes' shares."
    )
    delta: Ratio = Field(
        0.05, description="The chance that `beta-test`, `doubling` or `certified` errs."
    )
    split_delta_over: int | None = Field(
        None, ge=1, description="Share delta between this many labels, as Theorem 1 does."
    )
    max_answers: int | None = Field(
        None, ge=1, description="The most answers for one event; the default depends on `repeats`."
    )


class MetricsSettings(Table):
    """Where `/metrics`, `/healthz` and `/readyz` are served."""

    host: str = Field("127.0.0.1", description="The address to listen on.")
    port: int = Field(9480, ge=0, le=65_535, description="The port; 0 picks a free one.")


class Settings(Table):
    """What a service, a replay or a notebook runs with."""

    name: str = Field(
        "streamal",
        pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,199}$",
        description="Prefixes topics, groups and the transactional id.",
    )
    classes: Names = Field(
        min_length=2, max_length=MAX_CLASSES, description="The labels that an event can have."
    )
    budget: Annotated[Limits, PlainValidator(parse_budget)] = Field(
        description='The ceiling on requests: "500/day", "2%" of events, "2000" in all, or a list.'
    )
    cost_per_answer: float = Field(1.0, ge=0, description="The price of one request.")
    miss_cost: Annotated[dict[Name, Annotated[float, Field(gt=0)]], FromJson] = Field(
        {}, description="What missing each named class costs, in false alarms; 1 for the rest."
    )
    trusted_labellers: Names = Field((), description="Labellers whose answer settles an event.")
    max_pending: int = Field(200, ge=1, description="The most requests that await an answer.")
    request_ttl: Seconds = Field(3 * 86_400, description="How long a request stays pending.")

    views: Annotated[dict[Name, Names], FromJson] = Field(
        {}, description="The fields of each of two views. Leave out when events have `views`."
    )
    id_field: str | None = Field(
        None, description="The event's id; else `id`, the record key, or topic/partition/offset."
    )
    show_fields: Names = Field((), description="What labellers see; else the views' fields.")
    schema_registry_url: str | None = Field(
        None, repr=False, description="Read events as Avro, with the schemas of this registry."
    )
    publish_predictions: bool = Field(False, description="Publish a prediction for each event.")

    strategy: StrategyName = Field("auto", description="Which events to ask about.")
    combiner: CombinerName = Field("auto", description="How the two views make one prediction.")
    repeats: RepeatsName = Field("adaptive", description="When to ask about an event again.")
    learner: str = Field(
        "auto", description="`auto`, or a river classifier such as `tree.HoeffdingTreeClassifier`."
    )
    learner_options: Annotated[dict[str, Any], FromJson] = Field(
        {}, description="Keyword arguments for the river classifier."
    )
    text_model: str | None = Field(
        None, description="A pretrained ONNX text model: a Hugging Face name or a folder."
    )
    text_student: bool = Field(
        False, description="Score with a linear student of the text model, for fast streams."
    )
    seed: int = Field(
        0, ge=0, description="Seeds every random choice, except which events a replica samples."
    )

    audit_share: float | None = Field(
        None, ge=0, le=1, description="Fix the audit's share of requests; else it adapts."
    )
    target_error: Ratio | None = Field(
        None, description="Stop buying training labels once the error is surely below this."
    )
    target_excess_error: Ratio | None = Field(None, description="The same for the excess error.")

    renamed_views: Annotated[dict[Name, Name], FromJson] = Field(
        {}, description="For each view that stored labels know by another name: old = new."
    )
    changed_classes: Annotated[dict[Name, Names], FromJson] = Field(
        {}, description="For each stored class that was renamed, merged or split: old = new ones."
    )

    kafka: KafkaSettings = KafkaSettings()
    metrics: MetricsSettings = MetricsSettings()
    paper: PaperSettings = PaperSettings()

    @property
    def miss_costs(self) -> tuple[float, ...]:
        """The cost of missing each class, in the order of `classes`."""
        return tuple(self.miss_cost.get(name, 1.0) for name in self.classes)

    @property
    def field_types(self) -> dict[str, FieldType]:
        """The types given in `[views]`, by field path."""
        parts = (split_field(field) for fields in self.views.values() for field in fields)
        return {path: kind for path, kind in parts if kind}

    @model_validator(mode="after")
    def _check_classes(self) -> Self:
        name, count = Counter(map(fold_name, self.classes)).most_common(1)[0]
        if count > 1:
            raise ValueError(f"classes: {name!r} is there twice, apart from case and spaces")
        successors = [name for names in self.changed_classes.values() for name in names]
        for key, names in (("miss_cost", self.miss_cost), ("changed_classes", successors)):
            if unknown := [name for name in names if name not in self.classes]:
                raise ValueError(f"{key}: {unknown[0]!r} is not one of {list(self.classes)}")
        return self

    @model_validator(mode="after")
    def _check_views(self) -> Self:
        if self.views and (len(self.views) != 2 or not all(self.views.values())):
            raise ValueError("views: give exactly two views, each with at least one field")
        for fields in self.views.values():
            for field in fields:
                split_field(field)
        return self

    @model_validator(mode="after")
    def _check_methods(self) -> Self:
        if self.combiner != "auto" and len(self.classes) != 2:
            raise ValueError(f"combiner: {self.combiner!r} needs exactly two classes")
        if self.audit_share == 0 and (self.target_error or self.target_excess_error):
            raise ValueError("audit_share: a target needs an audit, so the share cannot be 0")
        if self.text_student and not self.text_model:
            raise ValueError("text_student: set text_model too")
        if self.text_model and self.learner != "auto":
            raise ValueError("text_model: a river classifier cannot use it; leave learner at auto")
        return self
