"""Settings that changed between runs: keep the bought labels, or refuse with the remedy."""

import json

from streamal.engine.book import Book
from streamal.engine.ledger import Configured, Entry, Named
from streamal.errors import SettingsError
from streamal.query.budget import share_of
from streamal.settings import Settings
from streamal.settings.values import fold_name


def reconcile(book: Book, settings: Settings, source: str, now: float) -> list[Entry]:
    """The entries that bring the book in line with the settings."""
    if source and book.source and source != book.source:
        raise SettingsError(
            f"the ledger of {settings.name!r} belongs to a service that reads {book.source!r}, "
            f"and this one reads {source!r}: give each service its own name"
        )
    entries: list[Entry] = []
    share = None if (fraction := share_of(settings.budget)) is None else str(fraction)
    if (settings.classes, share) != (book.classes, book.share):
        entries.append(Configured(now, settings.classes, share, _successors(book, settings)))
    if named := _view_names(book, settings, now):
        entries.append(named)
    return entries


def _successors(book: Book, settings: Settings) -> dict[str, tuple[str, ...]]:
    if book.classes == settings.classes:
        return {}
    applied = {old: new for c in book.class_changes for old, new in c.successors.items()}
    respelt = {fold_name(name): name for name in settings.classes}
    successors = {}
    for old in book.classes:
        given = settings.changed_classes.get(old)
        if old in settings.classes:
            # A split that kept the old name must not happen again while its line stays in the file.
            if given is not None and given != applied.get(old):
                successors[old] = given
        elif given is not None:
            successors[old] = given
        elif fold_name(old) in respelt:
            successors[old] = (respelt[fold_name(old)],)
        elif not book.cases:
            successors[old] = ()
        else:
            raise SettingsError(
                f"the ledger has the class {old!r}, which is no longer in classes. Under "
                f'[changed_classes], write {json.dumps(old)} = "new" to rename or merge it, or '
                f'{json.dumps(old)} = ["one", "other"] to have its events asked again'
            )
    return successors


def _view_names(book: Book, settings: Settings, now: float) -> Named | None:
    stored = [name for name in book.views or () if name]
    renamed = {old: new for old, new in settings.renamed_views.items() if old in stored}
    names = sorted(renamed.get(name, name) for name in stored)
    if len(set(names)) < len(names) or set(renamed) & set(settings.renamed_views.values()):
        raise SettingsError("renamed_views: a view cannot take the other view's name")
    if settings.views:
        lost = [name for name in names if name not in settings.views]
        if lost and book.cases:
            new = next(name for name in settings.views if name not in names)
            raise SettingsError(
                f"the stored labels have the view {lost[0]!r}, which is no longer in [views]. "
                f"Under [renamed_views], write {json.dumps(lost[0])} = {json.dumps(new)}"
            )
        names = sorted(settings.views)
    if not names or (view_pair(names) == book.views and not renamed):
        return None
    return Named(now, view_pair(names), renamed)


def view_pair(names: list[str]) -> tuple[str, str]:
    """One or two names, as a model takes them."""
    return names[0], names[1] if names[1:] else ""
