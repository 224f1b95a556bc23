"""Builds HTML in which every plain string is escaped."""

import html
from collections.abc import Iterable

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#666666")


class Markup(str):
    """Text that is HTML already."""


def tag(name: str, *children: object, **attributes: object) -> Markup:
    """`class_` is written as `class`, and `text_anchor` as `text-anchor`."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{html.escape(str(value))}"'
        for key, value in attributes.items()
    )
    inside = "".join(c if isinstance(c, Markup) else html.escape(str(c)) for c in children)
    return Markup(f"<{name}{written}>{inside}</{name}>")


def table(
    headings: Iterable[str], rows: Iterable[Iterable[object]], text_columns: int = 1
) -> Markup:
    """The columns after the first `text_columns` hold figures."""

    def line(cell: str, values: Iterable[object]) -> Markup:
        kinds = (
            (value, "text" if i < text_columns else "figure") for i, value in enumerate(values)
        )
        return tag("tr", *(tag(cell, value, class_=kind) for value, kind in kinds))

    return tag("table", line("th", headings), *(line("td", row) for row in rows))
