"""Build HTML and SVG as trees, so that users' text can never become markup."""

from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element

Content = Element | str


def tag(name: str, *content: Content, **attributes: object) -> Element:
    """An element. In attribute names, `_` stands for `-`, and a last one is dropped."""
    names = (key.rstrip("_").replace("_", "-") for key in attributes)
    element = Element(name, dict(zip(names, map(_text, attributes.values()), strict=True)))
    for part in content:
        if not isinstance(part, str):
            element.append(part)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + part
        else:
            element.text = (element.text or "") + part
    return element


def table(head: Sequence[str], rows: Iterable[Sequence[Content]], kind: str = "figures") -> Element:
    """A table whose first column names its rows."""
    body = (
        tag("tr", tag("th", name, scope="row"), *(tag("td", cell) for cell in cells))
        for name, *cells in rows
    )
    titles = tag("tr", *(tag("th", title, scope="col") for title in head))
    return tag("div", tag("table", tag("thead", titles), tag("tbody", *body)), class_=kind)


def _text(value: object) -> str:
    return f"{value:.1f}" if isinstance(value, float) else str(value)
