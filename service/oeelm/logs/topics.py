"""What the logs whose channels each have their own times share: bags, ULogs and joined tables."""

import numpy as np

from oeelm.logs.log import Account, counted, examples, refuse_empty
from oeelm.logs.options import LogOptions
from oeelm.logs.wild import wild_note, wild_times, wild_values
from oeelm_client.signals.selection import Selection
from oeelm_client.signals.steps import SECOND, Flags, Ints, Signal


def rising(times: Ints) -> Flags:
    """The samples to keep, so that a clock which ought to rise never goes back."""
    # A time from the future would otherwise shut out all that follow it.
    kept = ~wild_times(times, regular=False)
    kept[1:-1] &= (times[1:-1] <= times[2:]) | (times[2:] < times[:-2])
    kept[kept] = times[kept] == np.maximum.accumulate(times[kept])
    return kept


def check_values(
    signals: dict[str, Signal], selection: Selection, options: LogOptions, account: Account
) -> None:
    refuse_empty({name: signal.values for name, signal in signals.items()})
    _note_failed(signals, selection, account)
    if not options.keep_wild:
        _leave_out_wild(signals, selection, account)


def _leave_out_wild(signals: dict[str, Signal], selection: Selection, account: Account) -> None:
    """Turn wild values into failed readings."""
    clocks = {name: each.times for name, each in signals.items() if each.times is not None}
    start = min((int(times[0]) for times in clocks.values() if len(times)), default=0)
    places, moments = [], set()
    for name, times in clocks.items():
        if (wild := wild_values(signals[name].values, selection.period(name))).any():
            signals[name].values[wild] = np.nan
            moments.update(times[wild].tolist())
            seconds = examples(f"{(time - start) / SECOND:.3f}" for time in times[wild])
            places.append(f"{name!r} at {seconds} s")
    if places:
        account.skipped += len(moments)
        account.notes.append(wild_note(counted(len(moments), "message"), "; ".join(places[:4])))


def _note_failed(signals: dict[str, Signal], selection: Selection, account: Account) -> None:
    needed = [name for name in signals if name not in selection.may_be_missing()]
    counts = {name: int((~np.isfinite(signals[name].values)).sum()) for name in needed}
    if failed := [f"{name} ({count:,})" for name, count in counts.items() if count]:
        account.notes.append(
            f"Some values are not finite: {examples(failed)}. Leave out such a channel, or, if it "
            "is a state, pass --missing predict."
        )
