"""Match a table's columns to the fields of an event."""

import difflib
import json
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from streamal.errors import SettingsError
from streamal.replay.cells import CellError, Parser
from streamal.settings import Settings
from streamal.settings.values import FieldType, fold_name, split_field

ANSWERS_FIELD = "answers"
LABELLER_FIELD = "labeller"

_ID_NAME = re.compile(r"(?i:(?:^|[\s_.-])id)$|[a-z]I[dD]$")


@dataclass(frozen=True)
class Wanted:
    """The fields to look for in a file."""

    settings: Settings
    label_field: str | None  # None where labels are not read
    view_names: tuple[str, ...] = ()  # where a model or a service has fixed them

    @property
    def bookkeeping(self) -> tuple[str, ...]:
        """The fields that are no part of a view."""
        label = self.label_field or "label"
        return self.settings.id_field or "id", label, ANSWERS_FIELD, LABELLER_FIELD

    @property
    def mapped(self) -> list[str]:
        """The paths of the fields in `[views]`."""
        return [split_field(f)[0] for fields in self.settings.views.values() for f in fields]

    def check(self) -> None:
        """Refuse to let the engine or a labeller see the label without paying."""
        label = fold_name(self.label_field or "") + "."
        for field in (*(self.mapped or ["views"]), *self.settings.show_fields):
            if self.label_field and label.startswith(fold_name(field) + "."):
                raise SettingsError(
                    f"the field {field!r} holds the label, so it cannot be in a view or be shown"
                )

    def count_in(self, cells: Iterable[str]) -> int:
        """How many of the fields a row names, which tells a header from other rows."""
        names = {fold_name(split_field(cell)[0]) for cell in cells}
        names |= {name.partition(".")[0] for name in names if "." in name}
        known = (*self.bookkeeping, *self.mapped, *self.view_names, "views")
        return len(names & set(map(fold_name, known)))


class Place(NamedTuple):
    """Where a column's values go in a row's object."""

    column: int
    name: str
    parents: tuple[str, ...]
    key: str
    declared: FieldType | None = None
    parser: Parser | None = None


def lay_out(header: Sequence[str], wanted: Wanted) -> tuple[list[Place], list[str]]:
    """The places of the columns that are used, and notes. Raises ValueError on a bad header."""
    columns = [
        Place(index, name, (), name, declared)
        for index, (name, declared) in enumerate(map(split_field, header))
        if name
    ]
    places = _bookkeeping(columns, wanted)
    notes: list[str] = []
    if wanted.settings.views:
        places += _mapped(columns, wanted.mapped, wanted.settings)
    else:
        rest = [column for column in columns if column.column not in {p.column for p in places}]
        # A header that is capitalised throughout is a matter of style, not of spelling.
        styled = not any(column.name[0].islower() for column in columns)
        named, unused = _named(rest, wanted, styled, [column.name for column in columns])
        places += named
        if unused:
            notes.append(f"not used, being in no view: {_listed(unused)}")
    places += _mapped(columns, wanted.settings.show_fields, wanted.settings, required=False)
    if wanted.settings.id_field:
        _mapped(columns, [wanted.settings.id_field], wanted.settings)
    return _without_repeats(places), notes


def assemble(places: Sequence[Place], values: Sequence[Any]) -> dict[str, Any]:
    """The object that one row stands for."""
    row: dict[str, Any] = {}
    parents: tuple[str, ...] = ()
    target = row
    for place, value in zip(places, values, strict=True):
        if place.parents != parents:
            parents, target = place.parents, row
            for parent in parents:
                target = target.setdefault(parent, {})
        target[place.key] = value
    views = row.get("views")
    for name, view in views.items() if isinstance(views, dict) else ():
        # The columns v.0, v.1, ... are how an array is saved in a table.
        if isinstance(view, dict) and "0" in view and all(str(i) in view for i in range(len(view))):
            row["views"][name] = [view[str(index)] for index in range(len(view))]
    return row


def how_to_map(fields: Sequence[str], wanted: Wanted) -> str:
    """Tell the owner of flat rows what to write, with their own field names."""
    labelled = {fold_name(wanted.label_field or ""), ANSWERS_FIELD} & set(map(fold_name, fields))
    if wanted.label_field and not labelled:
        # Any field may be the label, and an example that had it in a view would leak it.
        return (
            f"{missing_label(wanted.label_field, fields)}, and the two views' other fields with "
            "--view a=FIELD --view b=FIELD,FIELD"
        )
    skipped = set(map(fold_name, wanted.bookkeeping))
    usable = [n for n in fields if fold_name(n) not in skipped and not _ID_NAME.search(n)][:8]
    if len(usable) < 2:
        return f"two views need at least two fields besides the id and label; found {list(fields)}"
    first, second = usable[: len(usable) // 2], usable[len(usable) // 2 :]
    flags = [
        f"--view {shlex.quote(name + '=' + ','.join(part))}"
        for name, part in (("a", first), ("b", second))
    ]
    lists = [json.dumps(part, ensure_ascii=False) for part in (first, second)]
    return (
        f"say which fields make up each of the two views, for example {' '.join(flags)}, or with "
        f"these three lines in a --config file:  [views]  a = {lists[0]}  b = {lists[1]}"
    )


def missing_label(name: str, fields: Sequence[str]) -> str:
    """Say that the label's field is not there, and list those that are."""
    return (
        f"there is no field {name!r}, only {_listed(fields)}; "
        "name the label's field with --label-field"
    )


def missing_field(name: str, fields: Sequence[str]) -> str:
    """Say that a field is not there, and which one may have been meant."""
    near = difflib.get_close_matches(name, fields, 1)
    hint = f"did you mean {near[0]!r}?" if near else f"there are {_listed(fields)}"
    return f"there is no field {name!r}; {hint}"


def _bookkeeping(columns: Sequence[Place], wanted: Wanted) -> list[Place]:
    parsers = (_parse_name, _parse_label, _parse_answers, _parse_name)
    mapped = set(map(fold_name, wanted.mapped))
    return [
        column._replace(key=field, declared="text", parser=parser)
        for field, parser in zip(wanted.bookkeeping, parsers, strict=True)
        for column in _called(field, columns)
        if fold_name(field) not in mapped or field not in (ANSWERS_FIELD, LABELLER_FIELD)
    ]


def _called(field: str, columns: Sequence[Place]) -> list[Place]:
    exact = [column for column in columns if column.name == field]
    return exact or [column for column in columns if fold_name(column.name) == fold_name(field)]


def _mapped(
    columns: Sequence[Place], fields: Iterable[str], settings: Settings, *, required: bool = True
) -> list[Place]:
    by_name: dict[str, list[Place]] = {}
    for column in columns:
        by_name.setdefault(fold_name(column.name), []).append(column)
    types = settings.field_types
    places = []
    for field in fields:
        found = [
            column._replace(key=field, declared=types.get(field) or column.declared)
            for column in _called(field, by_name.get(fold_name(field), []))
        ] or [
            column._replace(parents=(field,), key=column.name[len(field) + 1 :])
            for column in columns
            if fold_name(column.name).startswith(fold_name(field) + ".")
        ]
        if required and not found:
            raise ValueError(missing_field(field, [column.name for column in columns]))
        places += found
    return places


def _named(
    columns: Sequence[Place], wanted: Wanted, styled: bool, header: Sequence[str]
) -> tuple[list[Place], list[str]]:
    """Place the columns called VIEW.feature, and one called VIEW as a whole view."""
    spelling = {fold_name(name): name for name in wanted.view_names}
    views: dict[str, list[Place]] = {}
    for column in columns:
        name = re.sub(r"(?i)^views\.", "", column.name)
        if styled and name.partition(".")[0] not in wanted.view_names:
            name = name.lower()
        view, _, feature = (part.strip() for part in name.partition("."))
        view = spelling.setdefault(fold_name(view), view)
        parents, key = (("views", view), feature) if feature else (("views",), view)
        views.setdefault(view, []).append(column._replace(parents=parents, key=key))
    marked = [
        view
        for view, places in views.items()
        if any(place.key != view or "." in place.name for place in places)
    ]
    known = [view for view in views if view in wanted.view_names]
    chosen = known or (list(views) if marked and len(views) == 2 else marked)
    if not known and len(chosen) != 2:
        raise ValueError(how_to_map(header, wanted))
    for view in chosen:
        if len({place.parents for place in views[view]}) > 1:
            raise ValueError(f"the view {view!r} is both one column and several; rename one")
    unused = [place.name for view in views if view not in chosen for place in views[view]]
    return [place for view in chosen for place in views[view]], unused


def _without_repeats(places: Iterable[Place]) -> list[Place]:
    taken: dict[tuple[tuple[str, ...], str], Place] = {}
    for place in places:
        if (first := taken.setdefault((place.parents, place.key), place)).column != place.column:
            raise ValueError(
                f"the columns {first.column + 1} and {place.column + 1} are both called "
                f"{place.name!r}; rename one"
            )
    return list(taken.values())


def _parse_name(cell: str) -> str | None:
    """Undo what pandas does to whole numbers in a column that has gaps."""
    return (cell[:-2] if re.fullmatch(r"-?\d+\.0", cell) else cell) or None


def _parse_label(cell: str) -> str | None:
    return cell.lower() if cell.lower() in ("true", "false") else _parse_name(cell)


def _parse_answers(cell: str) -> Any:
    try:
        # Anything else, such as the count in an exported file, is not a list of answers.
        return json.loads(cell) if cell.startswith("[") else None
    except (ValueError, RecursionError):
        raise CellError('the answers are not JSON such as [["ann", "keep"]]') from None


def _listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:12]) + (", ..." if names[12:] else "")
