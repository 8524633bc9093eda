"""PX4's ULog, through pyulog. A field is `topic.field`; a topic's second instance is `topic:1`."""

import io
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
from pyulog import ULog

from oeelm.logs.formats.files import open_bytes
from oeelm.logs.log import Account, Log, counted, refuse_table_options
from oeelm.logs.options import LogOptions
from oeelm.logs.topics import check_values, rising
from oeelm_client.core.errors import InputError
from oeelm_client.signals.selection import Selection
from oeelm_client.signals.steps import Flags, Signal


class FlightLog(Log):
    def __init__(self, path: Path) -> None:
        with open_bytes(path) as file:
            content = io.BytesIO(file.read())
        try:
            with redirect_stdout(io.StringIO()):  # It prints its warnings, in among our JSON.
                log = ULog(content)
        except Exception as error:  # A damaged file raises whatever it runs into.
            raise InputError(f"cannot be read as a ULog: {error}") from None
        self._fields: dict[str, tuple[Any, str]] = {}
        for topic in sorted(log.data_list, key=lambda each: (each.name, each.multi_id)):
            name = f"{topic.name}:{topic.multi_id}" if topic.multi_id else topic.name
            for field in topic.data:
                if not field.startswith("timestamp") and "_padding" not in field:
                    self._fields[f"{name}.{field}"] = topic, field
        super().__init__(list(self._fields), [True] * len(self._fields))
        self.has_clock = True
        if not self._fields:
            raise InputError("this ULog holds no data; it may be cut short")
        if log.file_corruption:
            self.notes.append("Parts of the file are damaged, and were passed over.")
        if log.dropouts:
            seconds = sum(dropout.duration for dropout in log.dropouts) / 1000
            count = counted(len(log.dropouts), "dropout")
            self.notes.append(f"The logger reports {count}, of {seconds:g} s in all.")

    def read(
        self, selection: Selection, options: LogOptions, account: Account
    ) -> dict[str, Signal]:
        refuse_table_options(options, "a ULog", ("timestamp", "timestamp_sample"))
        signals, disordered = {}, {}
        failed: dict[int, Flags] = {}  # by topic
        for name in selection.state + selection.action:
            topic, field = self._fields[self.choices().one(name, "--state or --action")]
            times = topic.data.get(options.time, topic.data["timestamp"]).astype(np.int64)
            kept = rising(times)
            values = topic.data[field].astype(np.float64)
            signals[name] = Signal(values[kept], times[kept], np.array([0, kept.sum()]))
            needed = name not in selection.may_be_missing()
            failed[id(topic)] = failed.get(id(topic), ~kept) | (~np.isfinite(values) & needed)
            disordered[id(topic)] = int((~kept).sum())
        account.rows += sum(map(len, failed.values()))
        account.skipped += sum(int(flags.sum()) for flags in failed.values())
        if count := sum(disordered.values()):
            account.notes.append(f"Skipped {counted(count, 'message')} with a time out of order.")
        check_values(signals, selection, options, account)
        return signals
