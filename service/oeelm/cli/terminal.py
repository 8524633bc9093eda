"""Printing what users have named. A terminal must show it, and never obey it."""

import json
from collections.abc import Iterable, Sequence
from typing import Any


def plain(text: str) -> str:
    """`text` with each control character written as its escape, such as `\\x1b`."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(*(Column(column, overflow="fold") for column in columns), box=None)
    for row in rows:
        table.add_row(*map(_cell, row))
    Console(markup=False, emoji=False, highlight=False).print(table, "")


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    return plain(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
