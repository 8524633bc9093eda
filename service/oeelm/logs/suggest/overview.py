"""What `oeelm replay` says without `--state`: a log's columns, and a command to start from."""

import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import NamedTuple

from oeelm.logs.formats.opening import log_paths
from oeelm.logs.log import Log
from oeelm.logs.options import LogOptions
from oeelm.logs.reading import open_log, open_logs
from oeelm.logs.suggest.guess import guess
from oeelm.logs.tables.table import Table
from oeelm_client.core.errors import InputError

_STEM = re.compile(r".*[.\[]")


class Overview(NamedTuple):
    columns: list[str]  # of numbers or times
    other_columns: list[str]
    command: str | None  # None if no choice that was tried gives a transition
    notes: list[str]


def overview(paths: Sequence[Path], options: LogOptions) -> Overview:
    """The command keeps what the user has said, and guesses the rest."""
    options = replace(options, join=options.join or _are_topics(log_paths(paths), options))
    logs = open_logs(paths, options)
    log = logs[0][1]
    numbers = [name for name, numeric in zip(log.columns, log.numeric, strict=True) if numeric]
    others = [name for name in log.columns if name not in numbers]
    notes = list(log.notes)
    command = None
    if found := guess(logs, options, notes):
        found = replace(found, state=_shortened(found.state, log))
        found = replace(found, action=options.action or _shortened(found.action, log))
        words = ["oeelm", "replay", *map(str, paths), *_words(found)]
        command = shlex.join(words)
    return Overview(numbers, others, command, notes)


def _are_topics(paths: list[Path], options: LogOptions) -> bool:
    """Runs of one robot have much the same columns. Files for its topics mostly do not."""
    columns, commands = [], set()
    for path in paths if len(paths) > 1 else ():
        with suppress(InputError):
            if not isinstance(log := open_log(path, options), Table):
                return False
            columns.append(set(log.columns))
            commands.add(re.search(r"cmd|command", path.name.lower()) is not None)
    alike = any(all(each <= other for other in columns) for each in columns)
    return len(columns) > 1 and (not alike or len(commands) > 1)


def _words(options: LogOptions) -> list[str]:
    words = []
    for field in fields(options):
        value = getattr(options, field.name)
        option = "--" + {"quaternions": "quaternion"}.get(field.name, field.name).replace("_", "-")
        if value is True:
            words.append(option)
        elif isinstance(value, list | tuple):
            words += [word for item in value for word in (option, item)]
        elif value != field.default:
            words += [option, f"{value:g}" if isinstance(value, float) else str(value)]
    return words


def _shortened(chosen: Sequence[str], log: Log) -> list[str]:
    """The names, with a pattern for each family that is chosen whole, such as `s.*`."""
    items = []
    for name in chosen:
        stem = match.group() if (match := _STEM.match(name)) else None
        pattern = f"{stem}*]" if stem and stem.endswith("[") and name.endswith("]") else f"{stem}*"
        family = log.choices().matches(pattern) if stem else []
        items.append(pattern if len(family) > 1 and set(family) <= set(chosen) else name)
    return list(dict.fromkeys(items))
