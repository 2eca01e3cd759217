"""The terminal labeller's screen and keys. Users' text is drawn as text, never as markup."""

import asyncio
from collections.abc import Callable
from functools import partial

from prompt_toolkit import Application
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import FormattedTextControl, HSplit, Layout, Window
from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from streamal.labellers.session import Action, Screen, Session
from streamal.labellers.wording import as_text, describe
from streamal.service.threads import in_thread

_ONE_KEY_CLASSES = 9
_CLASS_ROWS = 6
_MIN_COLUMNS = 10

Line = tuple[str, str]  # style and text


def label_in_terminal(session: Session, service: str) -> None:
    """Take over the terminal until the person quits and their last answer is sent."""
    view = _View(session, service)
    finished = in_thread("session", lambda: session.run(view.app.invalidate))

    async def leave_if_failed() -> None:
        await asyncio.wait([asyncio.shield(asyncio.wrap_future(finished))])
        view.app.exit()

    def start() -> None:
        view.app.create_background_task(leave_if_failed())

    try:
        view.app.run(pre_run=start)
    finally:
        session.actions.put(Action("quit"))
    finished.result()


def matching_classes(classes: tuple[str, ...], typed: str) -> list[int]:
    """The classes that a number or part of a name may mean, best first."""
    if typed.isdecimal():
        return [index for index in range(len(classes)) if str(index + 1).startswith(typed)]
    wanted = typed.removeprefix("/").casefold()
    names = [name.casefold() for name in classes]
    found = [index for index, name in enumerate(names) if wanted in name]
    return sorted(found, key=lambda i: (names[i] != wanted, not names[i].startswith(wanted)))


class _View:
    def __init__(self, session: Session, service: str) -> None:
        self._session = session
        self._service = service
        self._screen = Screen()  # as last drawn: a key press applies to what the person saw
        self._typed = ""  # a class's number, or "/" and part of its name
        self._top = 0
        self._width = 0
        self._lines: list[Line] = []
        rows = [
            Window(FormattedTextControl(self._title), height=1, style="reverse"),
            Window(FormattedTextControl(self._event)),
            Window(height=1, char="─"),
            Window(FormattedTextControl(self._footer), dont_extend_height=True),
        ]
        self.app: Application[None] = Application(
            Layout(HSplit(rows)),
            key_bindings=self._keys(),
            full_screen=True,
            before_render=self._update,
        )
        self.app.ttimeoutlen = 0.1

    @property
    def _classes(self) -> tuple[str, ...]:
        return self._screen.request.classes if self._screen.request else ()

    @property
    def _page(self) -> int:
        return max(1, self.app.output.get_size().rows - 2 - len(self._footer()))

    def _update(self, _app: object) -> None:
        screen, width = self._session.screen, self.app.output.get_size().columns
        if screen.turn != self._screen.turn:
            self._typed, self._top, self._width = "", 0, 0
        self._screen = screen
        if width != self._width:
            self._width, self._lines = width, self._wrap(max(width, _MIN_COLUMNS))

    def _wrap(self, width: int) -> list[Line]:
        if self._screen.request is None:
            return [("", ""), ("italic", "Waiting for requests.")]
        console, lines = Console(), list[Line]()
        for name, value in describe(self._screen.request.event):
            lines.append(("bold ansicyan", name))
            for line in value:
                lines += [("", f"  {part.plain}") for part in Text(line).wrap(console, width - 2)]
        return lines

    def _title(self) -> str:
        screen = self._screen
        counts = f"{screen.answered} answered, {screen.waiting} open"
        return as_text(f" {self._service}: {self._session.labeller}, {counts}")

    def _event(self) -> StyleAndTextTuples:
        shown = self._lines[self._top : self._top + self._page]
        if (more := len(self._lines) - self._top - len(shown)) > 0:
            shown[-1] = ("reverse", f" {more + 1} more lines: down arrow or space ")
        return _join(shown)

    def _footer(self) -> StyleAndTextTuples:
        if self._typed:
            keys = f"> {self._typed}   Enter picks the first, Esc cancels"
        else:
            pick = "number" if len(self._classes) <= _ONE_KEY_CLASSES else "number and Enter"
            keys = f"{pick}: choose   /: search   s: skip   u: undo   q: quit"
        note = ("ansiyellow", as_text(self._screen.note))
        return _join([*(("bold", row) for row in self._class_rows()), note, ("", keys)])

    def _class_rows(self) -> list[str]:
        found = matching_classes(self._classes, self._typed)
        cells = [f"[{index + 1}] {as_text(self._classes[index])}" for index in found]
        size = max(1, min(self._width, max(map(cell_len, cells), default=0) + 2))
        across = max(1, self._width // size)
        rows = [
            "".join(set_cell_size(cell, size) for cell in cells[start : start + across])
            for start in range(0, len(cells), across)
        ]
        limit = max(_CLASS_ROWS, self.app.output.get_size().rows // 2 - 2)
        if len(rows) > limit:
            rows[limit - 1 :] = [f"and {len(cells) - (limit - 1) * across} more: type / to search"]
        return rows

    def _keys(self) -> KeyBindings:
        keys = KeyBindings()
        idle = Condition(lambda: not self._typed)

        def bind(names: str, action: Callable[[], object], when: Condition | bool = True) -> None:
            for name in names.split():
                keys.add(name, filter=when, eager=True)(lambda _event: action() and None)

        bind("c-c c-d", lambda: self.app.exit())
        bind("q", lambda: self.app.exit(), idle)
        bind("s", partial(self._choose, None), idle)
        bind("u", lambda: self._session.actions.put(Action("undo", self._screen.turn)), idle)
        bind("escape", self._escape)
        bind("enter", self._enter)
        bind("backspace", self._backspace)
        bind("down", partial(self._scroll, 1))
        bind("up", partial(self._scroll, -1))
        bind("pagedown", lambda: self._scroll(self._page - 1))
        bind("space", lambda: self._scroll(self._page - 1), idle)
        bind("pageup", lambda: self._scroll(1 - self._page))
        bind("<bracketed-paste>", lambda: None)  # pasted text must not answer anything
        keys.add("<any>")(self._type)
        return keys

    def _type(self, event: KeyPressEvent) -> None:
        key, classes = event.data, self._classes
        if not key.isprintable() or not classes:
            return
        if self._typed.startswith("/") or (key == "/" and not self._typed):
            self._typed += key
        elif key in "0123456789":
            if len(classes) > _ONE_KEY_CLASSES:
                self._typed += key
            elif 1 <= int(key) <= len(classes):
                self._choose(classes[int(key) - 1])

    def _enter(self) -> None:
        if self._typed not in ("", "/") and (found := matching_classes(self._classes, self._typed)):
            self._choose(self._classes[found[0]])

    def _choose(self, label: str | None) -> None:
        self._session.actions.put(Action("answer", self._screen.turn, label))
        self._typed = ""

    def _escape(self) -> None:
        if not self._typed:
            self._session.actions.put(Action("forward", self._screen.turn))
        self._typed = ""

    def _backspace(self) -> None:
        self._typed = self._typed[:-1]

    def _scroll(self, lines: int) -> None:
        self._top = max(0, min(self._top + lines, len(self._lines) - self._page))


def _join(lines: list[Line]) -> StyleAndTextTuples:
    return [(style, text + "\n" * (n < len(lines))) for n, (style, text) in enumerate(lines, 1)]
