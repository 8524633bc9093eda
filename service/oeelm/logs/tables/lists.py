"""Lists in the cells of a text log, as Python, NumPy and pandas print them.

`[1.0, 2.0]`, `(1.0, 2.0)`, `[1. 2.]`, `array('d', [1.0, 2.0])` and `['hip', 'knee']` are lists.
Nested ones are read row by row.
"""

import re
from collections.abc import Sequence

import polars as pl

_LIST = r"(?s)^((array|tensor)\(.*\[.*\].*\)|\[.*\]|\(.*,.*\))$"
_WRAPPING = r"^array\('.',|(dtype|device|grad_fn)=[^,)]*|[\w.]+\("
_BRACKETS = r'\[(?:[^][\n"]|\[[^][\n"]*\])*\]'  # with those of nested lists
_ITEM = r"""'[^']*'|"[^"]*"|[^\s,;\[\]()]+"""
_NUMBERS_OR_NAMES = re.compile(
    r"""[-+]?([\d.]+(e[-+]?\d+)?|nan|inf)|true|false|none|null|['"].*""", re.IGNORECASE
)
LONGEST = 256  # items that become columns. Longer lists are images and scans.


def is_list(cell: str) -> bool:
    """A unit in brackets, such as `[m/s]`, is none."""
    if not re.match(_LIST, cell):
        return False
    found = _items(cell)
    return not found or _NUMBERS_OR_NAMES.fullmatch(found[0]) is not None


def longest(cells: Sequence[str]) -> list[str]:
    """The items of a column's longest list, or none if most of its cells are something else."""
    found = [_items(cell) for cell in cells if is_list(cell)]
    if 2 * len(found) < sum(len(cell) > len("null") for cell in cells):
        return []
    items = max(found, key=len, default=[])
    return items if len(items) <= LONGEST else []


def items(cells: pl.Series) -> pl.Series:
    """Each cell as a list of texts."""
    found = cells.str.replace_all(_WRAPPING, " ").str.extract_all(_ITEM)
    return found.list.eval(pl.element().str.strip_chars("'\""))


def quoted(text: str, separator: str) -> str:
    """A program that prints its rows leaves the quotes off a list, though it has commas."""
    if "[" not in text:
        return text
    mark = re.escape(separator)
    bare = rf"(?<![^{mark}\n]) *({_BRACKETS}) *?(?![^{mark}\n])"
    return re.sub(rf'"[^"]*"|{bare}', lambda match: f'"{match[1]}"' if match[1] else match[0], text)


def on_one_line(lines: Sequence[str]) -> list[str]:
    """NumPy breaks a long list over several lines. Move these up, and leave empty lines."""
    merged = list(lines)
    start = None
    for number, line in enumerate(lines):
        if start is not None:
            merged[start], merged[number] = merged[start].rstrip("\n") + line, ""
        row = number if start is None else start
        unclosed = merged[row].count('"') % 2 and re.search(r'"[^"]{0,9}\[[^"]*$', merged[row])
        start = row if unclosed else None
    return merged


def _items(cell: str) -> list[str]:
    return re.findall(_ITEM, re.sub(_WRAPPING, " ", cell))
