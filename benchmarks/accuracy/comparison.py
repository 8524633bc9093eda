"""oeelm beside the peers: the jobs, the tables and the learning curves."""

import math

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import gmean

from benchmarks.accuracy.jobs import DIAGNOSIS, OEELM, Job
from benchmarks.accuracy.scoring import CURVE_BLOCK
from benchmarks.peers import GRIDS
from benchmarks.report import print_table

FIGURES = {
    "step": "one step",
    "rollout": "ten steps",
    "long_rollout": "30 steps",
    "recall": "after a body returns",
}


def jobs(logs, histories, learners, seeds, peer_histories):
    """(log's name, oeelm's history, learner) -> oeelm's seeds, or all that a peer is tried with."""
    names = [*learners, *[DIAGNOSIS] * (OEELM in learners)]
    return {
        (log.name, history, name): [
            Job(log, length, name, settings)
            for length in (peer_histories if name in GRIDS else [history])
            for settings in (
                GRIDS[name][1] if name in GRIDS else ({"seed": n} for n in range(seeds))
            )
        ]
        for name in names
        for log in logs
        for history in histories
    }


def error(results, key, figure):
    """oeelm's mean over its seeds, or a peer's best setting and history for this log and figure."""
    values = [run[figure] for run in results[key]]
    return np.mean(values) if key[2] == OEELM else min(values)


def print_errors(title, results, logs, histories, learners):
    peers = [name for name in learners if name != OEELM]
    compared = bool(peers) and OEELM in learners
    summary = []
    for figure, meaning in FIGURES.items():
        rows = []
        for history in histories:
            ratios = []
            for log in logs:
                if figure not in results[log.name, history, learners[0]][0]:
                    continue
                errors = {n: error(results, (log.name, history, n), figure) for n in learners}
                least = min(errors.values())
                cells = [f"**{e:.3g}**" if e == least else f"{e:.3g}" for e in errors.values()]
                rows.append([log.name, history, *cells])
                if compared:
                    ratios.append(errors[OEELM] / min(errors[name] for name in peers))
                    rows[-1].append(f"{ratios[-1]:.2f}")
            if ratios:
                summary.append([meaning, history, f"{gmean(ratios):.2f}", f"{max(ratios):.2f}"])
        if rows:
            header = ["Log", "History", *learners] + ["oeelm / best peer"] * compared
            print_table(f"{title}: error, {meaning}", header, rows)
    if summary:
        header = ["Error", "History", "Geometric mean", "Worst log"]
        print_table(f"{title}: oeelm / best peer", header, summary)


def print_diagnosis(title, results, logs, histories):
    rows = []
    for history in histories:
        for log in logs:
            runs = results[log.name, history, DIAGNOSIS]
            alarms = np.mean([run["false_alarms"] for run in runs])
            coverage = ", ".join(f"{share:.0%}" for share in _means(runs, "coverage"))
            ratios = _means(runs, "iterated") / _means(runs, "rollouts")
            rows.append([log.name, history, coverage, ", ".join(f"{r:.3g}" for r in ratios)])
            for kind in ("delays", "return_delays"):
                rows[-1].append(_delays([delay for run in runs for delay in run[kind]]))
            rows[-1].append(f"{alarms:.1f}")
    header = ["Log", "History", "Within 1.645 `std`: 1, 10 and 30 steps"]
    header += ["Iterated `predict` over `rollout`: 10 and 30 steps"]
    header += [f"{what} seen (median, longest delay)" for what in ("Changes", "Returns")]
    header += ["False alarms in 10,000"]
    print_table(f"{title}: uncertainty and changes of body", header, rows)


def _means(runs, kind):
    return np.mean([list(run[kind].values()) for run in runs], axis=0)


def _delays(delays):
    seen = [delay for delay in delays if delay is not None]
    if not seen:
        return f"0/{len(delays)}" if delays else ""
    return f"{len(seen)}/{len(delays)} ({np.median(seen):.0f}, {max(seen)})"


def learning_curves(results, logs, history, learners):
    """A panel a log, with oeelm's mean over seeds and each peer's best setting."""
    columns = min(3, len(logs))
    rows = math.ceil(len(logs) / columns)
    figure = Figure(figsize=(max(8, 3.9 * columns), 2.6 * rows + 0.9), layout="constrained")
    for place, log in enumerate(logs, start=1):
        axes, ceiling = figure.add_subplot(rows, columns, place), 0
        for name in learners:
            runs = results[log.name, history, name]
            if name != OEELM:
                runs = [min(runs, key=lambda run: run["step"])]
            curve = np.mean([run["curve"] for run in runs], axis=0)
            look = {"color": "black", "lw": 1.8, "zorder": 3} if name == OEELM else {"lw": 1}
            axes.semilogy(CURVE_BLOCK * np.arange(1, len(curve) + 1), curve, label=name, **look)
            ceiling = max(ceiling, curve.max())
        for row, _ in log.body_changes():
            axes.axvline(row, color="grey", lw=0.6, linestyle=":")
        axes.set_ylim(top=min(1.3 * ceiling, 5))
        axes.locator_params(axis="x", nbins=4)
        axes.set_title(log.name, fontsize=10, parse_math=False)
    legend = figure.axes[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside upper center", ncols=4, frameon=False)
    figure.supxlabel("samples (dotted lines: the body changes)", fontsize=10)
    figure.supylabel(f"one-step error, history {history}", fontsize=10)
    return figure
