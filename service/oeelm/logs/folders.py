"""The files in a folder, in the order in which a recorder numbers them."""

import re
from pathlib import Path


def files_in(folder: Path, *suffixes: str, deep: bool = False) -> list[Path]:
    """`run_2` comes before `run_10`. What is hidden, or in a `_temporary`, is left out."""

    def order(path: Path) -> list[int | str]:
        parts = re.split(r"([0-9]+)", str(path))
        return [int(part) if place % 2 else part for place, part in enumerate(parts)]

    def is_hidden(path: Path) -> bool:
        *folders, name = path.relative_to(folder).parts
        return name.startswith(".") or any(each.startswith((".", "_")) for each in folders)

    found = folder.rglob("*") if deep else folder.iterdir()
    files = (path for path in found if path.name.lower().endswith(suffixes) and path.is_file())
    return sorted((path for path in files if not is_hidden(path)), key=order)
