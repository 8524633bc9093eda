"""Tables for a terminal, which must show users' text and never obey it."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from oeelm_client.core.text import printable


def print_table(columns: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(*(Column(column, overflow="fold") for column in columns), box=None)
    for row in rows:
        table.add_row(*map(_cell, row))
    Console(markup=False, emoji=False, highlight=False).print(table, "")


def _cell(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:.4g}"
    return printable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
