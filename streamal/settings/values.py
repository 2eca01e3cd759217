"""The small languages inside settings: durations, lists, budgets, class names and fields."""

import difflib
import json
import re
from fractions import Fraction
from typing import Annotated, Any, Literal, NamedTuple, cast, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

FieldType = Literal["number", "category", "text"]

_UNIT_SECONDS = {
    name: seconds
    for seconds, names in {
        0.001: "ms",
        1: "s sec second",
        60: "m min minute",
        3600: "h hr hour",
        86_400: "d day",
        7 * 86_400: "w week",
        31 * 86_400: "month",  # the longest, so that no calendar month can be overspent
    }.items()
    for name in names.split()
}


class Table(BaseModel):
    """A table of the settings file."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def parse_seconds(value: Any) -> Any:
    """Turn "3d", "90 minutes" or "day" into seconds."""
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"(\d+(?:\.\d+)?)?\s*([a-z]*)", value.strip().lower())
    if match and (match[1] or match[2]):
        unit = match[2] or "s"
        if seconds := _UNIT_SECONDS.get(unit) or _UNIT_SECONDS.get(unit.removesuffix("s")):
            return float(match[1] or 1) * seconds
    raise ValueError(f'{value!r} is not a duration such as "30s", "15m", "8h" or "3d"')


def parse_list(value: Any) -> Any:
    """Let a variable or flag give a list as JSON or with commas."""
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith("["):
        return json.loads(value)
    return [part.strip() for part in value.split(",") if part.strip()]


def parse_table(value: Any) -> Any:
    """Let a variable give a table as JSON."""
    return json.loads(value) if isinstance(value, str) else value


def as_name(value: Any) -> Any:
    """Spell a class, category or id as text, so that 1, 1.0 and "1" are one name."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value) if isinstance(value, int | float) else value


def fold_name(name: str) -> str:
    """The form in which "Spam " and "spam" are equal."""
    return name.strip().casefold()


Seconds = Annotated[float, BeforeValidator(parse_seconds), Field(gt=0, le=3650 * 86_400)]
Name = Annotated[str, BeforeValidator(as_name), Field(min_length=1)]
Names = Annotated[tuple[Name, ...], BeforeValidator(parse_list)]


class Rate(NamedTuple):
    """At most `requests` in any span of `seconds`."""

    requests: int
    seconds: float


class Limits(NamedTuple):
    """A budget's ceilings, which all apply."""

    total: int | None = None
    share: Fraction | None = None
    rates: tuple[Rate, ...] = ()


def parse_budget(value: Any) -> Limits:
    """Read "2000", "2%", "500/day" or a list of them."""
    if isinstance(value, Limits):
        return value
    if isinstance(value, str):
        if re.search(r"\b\d{1,3},\d{3}\b|\b\d{1,2},\d+\s*%", value):
            raise ValueError(
                f"{value!r} could be one number or two: "
                "write numbers without commas, and put a space after a comma between limits"
            )
        value = parse_list(value)
    totals, shares, rates = [], [], []
    for part in value if isinstance(value, list | tuple) else [value]:
        text = str(as_name(part)).strip().lower().replace("_", "")
        if text.isdecimal():
            totals.append(int(text))
        elif (match := re.fullmatch(r"(\d*\.?\d+)\s*%", text)) and float(match[1]) <= 100:
            shares.append(Fraction(match[1]) / 100)
        elif (match := re.fullmatch(r"(\d+)\s*(?:/|per )(.+)", text)) and (
            seconds := parse_seconds(match[2])
        ):
            rates.append(Rate(int(match[1]), seconds))
        else:
            raise ValueError(f'{part!r} is not a budget such as "500/day", "2%" or "2000"')
    if not (totals or shares or rates):
        raise ValueError('give a budget such as "500/day", "2%" or "2000"')
    return Limits(min(totals, default=None), min(shares, default=None), tuple(rates))


def split_field(field: str) -> tuple[str, FieldType | None]:
    """Split "shop_code:category" into its path and type."""
    path, colon, kind = field.rpartition(":")
    if colon and kind in get_args(FieldType):
        return path, cast("FieldType", kind)
    if colon and (near := difflib.get_close_matches(kind.lower(), get_args(FieldType), 1, 0.7)):
        raise ValueError(f"views: {field!r} has no known type; did you mean '{path}:{near[0]}'?")
    return field, None
