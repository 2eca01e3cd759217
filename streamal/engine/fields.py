"""Events outlive the settings that they were read under, and a field may since have gone."""

from typing import Any

from streamal.records import Event, Kept, View
from streamal.settings import Settings
from streamal.settings.values import split_field
from streamal.views.events import lookup, readable


class Fields:
    """The fields that today's settings allow us to store and to show."""

    def __init__(self, settings: Settings) -> None:
        self._mapped = {
            name: {split_field(field)[0] for field in fields}
            for name, fields in settings.views.items()
        }
        self._shown = settings.show_fields

    def narrow(self, event: Event) -> Event:
        """The event without the other fields. One that was read under these settings is kept."""
        views = event.views
        if self._mapped and not all(self._allows(name, view) for name, view in views.items()):
            cut = ((name, self._cut(name, view)) for name, view in views.items())
            views = {name: view for name, view in cut if view}
        if views is event.views and self._may_show(event.shown):
            return event
        return Event(event.id, views, self._show(views, event.shown or {}), event.position)

    def to_ask(self, kept: Kept) -> Kept | None:
        """The same, but None if that has left nothing to learn from or nothing to show."""
        if not (self._mapped or self._shown or kept.has_shown):  # which spares opening it
            return kept
        event = kept.open()
        if (narrowed := self.narrow(event)) is event:
            return kept
        return Kept.of(narrowed) if narrowed.views and readable(narrowed) else None

    def _allows(self, name: str, view: View) -> bool:
        return not isinstance(view, dict) or view.keys() <= self._mapped.get(name, set())

    def _cut(self, name: str, view: View) -> View:
        if not isinstance(view, dict):
            return view
        return {path: value for path, value in view.items() if path in self._mapped.get(name, ())}

    def _may_show(self, shown: dict[str, Any] | None) -> bool:
        if shown is None or not self._shown:
            return shown is None and not self._shown
        return all(path in self._shown for path in shown)

    def _show(self, views: dict[str, View], shown: dict[str, Any]) -> dict[str, Any] | None:
        if not self._shown:
            return None
        # A view that is shown by its name must be the narrowed one.
        known = {path: value for path, value in shown.items() if path not in self._mapped}
        for view in views.values() if self._mapped else ():
            known = (view if isinstance(view, dict) else {}) | known
        known = {"views": views} | views | known
        found = ((path, lookup(known, path)) for path in self._shown)
        return {path: value for path, value in found if value is not None}
