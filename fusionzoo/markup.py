"""Pieces of HTML. Everything but `Markup` is escaped, so users' text stays text."""

import html
from collections.abc import Iterable


class Markup(str):
    """Text that is HTML already."""


def element(tag: str, *content: object, **attributes: object) -> Markup:
    settings = "".join(
        f' {name.rstrip("_")}="{html.escape(str(value))}"' for name, value in attributes.items()
    )
    inner = "".join(
        part if isinstance(part, Markup) else html.escape(str(part)) for part in content
    )
    return Markup(f"<{tag}{settings}>{inner}</{tag}>")


def paragraph(*content: object) -> Markup:
    return element("p", *content)


def table(
    header: Iterable[object], rows: Iterable[Iterable[object]], **attributes: object
) -> Markup:
    head = element("thead", element("tr", *(element("th", title) for title in header)))
    body = (element("tr", *(element("td", cell) for cell in row)) for row in rows)
    return element("table", head, element("tbody", *body), **attributes)
