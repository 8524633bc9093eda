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

from oeelm.logs.formats.opening import log_paths
from oeelm.logs.options import LogOptions
from oeelm.logs.reading import read_logs
from oeelm.logs.suggest.overview import overview
from oeelm.replay import report
from oeelm.replay.learning import replay
from oeelm.replay.watching import Watcher
from oeelm_client import Predictor
from oeelm_client.core.errors import InputError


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
    baseline: bool,
) -> None:
    """Replay the logs and report. `remote` is a server's address and a model's name."""
    _check_outputs(logs, plot, save)
    if baseline and (options.join or len(log_paths(logs)) < 2):
        raise InputError("--baseline needs two logs or more: the healthy ones, and then today's")
    console = Console(stderr=True)
    bar = Progress(console=console, transient=True, disable=not console.is_terminal)
    with bar, threadpool_limits(1):
        task = bar.add_task("Reading", total=None)
        recording = read_logs(logs, options)
        settings = settings | recording.channels.settings()
        if recording.rate:
            settings["dt"] = 1 / recording.rate
        bar.update(task, description="Learning", total=len(recording.steps.transitions()))
        with _model(settings, remote, recording.notes) as (model, spec):
            watcher = Watcher(recording, model, model.status().samples, baseline)

            def advance(learned: int) -> None:
                watcher.look(learned)
                bar.update(task, completed=learned)

            history, auto = model.channels.history, spec["history"] == "auto"
            outcome = replay(
                recording, model, history, advance, auto, watcher.stops, _physics(model, spec)
            )
            story = watcher.story()
            if save:
                model.save(save)

    if as_json:
        print(json.dumps(report.to_json(recording, outcome, story), indent=2, allow_nan=False))
    else:
        report.print_report(recording, outcome, story)
    if plot:
        from oeelm.replay.plot import save_plot

        save_plot(plot, recording, outcome, story)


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
        from oeelm.replay.plot import check_format

        check_format(plot)


def _physics(model: Any, spec: dict[str, Any]) -> Predictor | None:
    """A model that has learned nothing is its physics."""
    if not spec.get("physics"):
        return None
    from oeelm.model import ForwardModel

    local = model.predictor()  # which has the list, where a server's description only names it
    physics = getattr(local, "frozen", local).channels.physics
    alone: dict[str, Any] = spec | {"history": 0, "physics": physics}
    return ForwardModel(**alone).predictor()


@contextmanager
def _model(
    settings: dict[str, Any], remote: tuple[str, str] | None, notes: list[str]
) -> Iterator[tuple[Any, dict[str, Any]]]:
    """A new model in this process, or the one on a server, and its settings."""
    if remote is None:
        from oeelm.model import ForwardModel

        local = ForwardModel(**settings)
        yield local, local.spec.as_dict()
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
        yield model, model.spec
