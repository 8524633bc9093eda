"""What `oeelm replay` does, once its options are known.

Matplotlib, the learner and the HTTP client are slow to import, and are imported where needed.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import Progress
from threadpoolctl import threadpool_limits

from oeelm.logs import report
from oeelm.logs.formats import log_paths
from oeelm.logs.options import LogOptions
from oeelm.logs.overview import overview
from oeelm.logs.reading import read_logs
from oeelm.logs.replay import replay
from oeelm_client.errors import InputError, OeelmError
from oeelm_client.events import Event


def show_overview(logs: list[Path], options: LogOptions, as_json: bool) -> None:
    found = overview(logs, options)
    if as_json:
        print(json.dumps(found._asdict(), indent=2))
    else:
        report.print_overview(found)


def run(
    logs: list[Path],
    options: LogOptions,
    settings: dict[str, Any],
    remote: tuple[str, str] | None,
    as_json: bool,
    plot: Path | None,
    save: Path | None,
) -> None:
    """Replay the logs and report. `remote` is a server's address and a model's name."""
    _check_outputs(logs, plot, save)
    console = Console(stderr=True)
    bar = Progress(console=console, transient=True, disable=not console.is_terminal)
    with bar, threadpool_limits(1):
        task = bar.add_task("Reading", total=None)
        recording = read_logs(logs, options)
        settings = settings | recording.channels.settings()
        if recording.rate:
            settings["dt"] = 1 / recording.rate
        bar.update(task, description="Learning", total=len(recording.steps.transitions()))
        with _model(settings, remote, recording.notes) as (model, history):
            samples, earlier = model.status().samples, _events(model)
            outcome = replay(
                recording,
                model,
                model.channels.history,
                lambda rows: bar.advance(task, rows),
                history == "auto",
            )
            events = _events(model, earlier[-1].id if earlier else 0)
            outcome = outcome._replace(events=events, samples_before=samples)
            if save:
                model.save(save)

    if as_json:
        print(json.dumps(report.to_json(recording, outcome), indent=2, allow_nan=False))
    else:
        report.print_report(recording, outcome)
    if plot:
        from oeelm.logs.plot import save_plot

        title = logs[0].name + (f" and {len(logs) - 1} more" if len(logs) > 1 else "")
        save_plot(plot, title, recording.channels.state, outcome)


def _check_outputs(logs: list[Path], plot: Path | None, save: Path | None) -> None:
    """Refuse now what would otherwise fail after the work is done, or destroy a log."""
    taken = [path.resolve() for path in log_paths(logs)]
    for option, path in (("--plot", plot), ("--save", save)):
        if path is None:
            continue
        if path.is_dir() or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
            raise InputError(f"{option} {path}: no file can be written there")
        if path.resolve() in taken:
            raise InputError(f"{option} {path}: that would overwrite another file of this command")
        taken.append(path.resolve())
    if plot:
        from oeelm.logs.plot import check_format

        check_format(plot)


def _events(model: Any, after: int = 0) -> list[Event]:
    try:
        return list(model.events(after))
    except OeelmError as error:
        if error.retryable:
            raise
        return []  # The server is from before there were events.


@contextmanager
def _model(
    settings: dict[str, Any], remote: tuple[str, str] | None, notes: list[str]
) -> Iterator[tuple[Any, int | str]]:
    """A new model in this process, or the one on a server, and its setting of `history`."""
    if remote is None:
        from oeelm.model import ForwardModel

        local = ForwardModel(**settings)
        yield local, local.spec.history
        return
    from oeelm_client import Client

    url, name = remote
    token = os.environ.get("OEELM_TOKEN", "").strip() or None
    with Client(url, token, timeout=60) as client:
        model = client.model(name, **settings)
        status = model.status()
        if not status.learning:
            notes.append(f"{name} is paused, so it was only measured and has learned nothing.")
        elif status.samples:
            notes.append(f"{name} had {status.samples:,} samples already; the linear model none.")
        yield model, model.spec["history"]
