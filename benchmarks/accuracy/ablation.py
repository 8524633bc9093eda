"""What each part of the default learner is worth: one setting is changed at a time."""

import numpy as np
from scipy.stats import gmean

from benchmarks.accuracy.jobs import OEELM, Job
from benchmarks.report import print_table

FEW_FEATURES = 32
IRRELEVANT_INPUTS = 20

_REGIMES = [{}, {"regime": "selection"}, {"regime": "fixed"}]
# Name -> the settings that make the condition, its irrelevant inputs, and the changes tried in it.
CONDITIONS = {
    "defaults": ({}, 0, [*_REGIMES, {"archive": False}, {"rehearsals": 0}]),
    f"{FEW_FEATURES} features": ({"features": FEW_FEATURES}, 0, _REGIMES),
    f"{IRRELEVANT_INPUTS} irrelevant inputs": ({}, IRRELEVANT_INPUTS, _REGIMES),
}


def jobs(logs, histories, seeds, hard_conditions=True):
    """(log's name, history, condition, change) -> a job for each seed."""
    groups = {}
    for condition, (settings, irrelevant, changes) in CONDITIONS.items():
        if condition != "defaults" and not hard_conditions:
            continue
        for log in (log.with_irrelevant_inputs(irrelevant) for log in logs):
            for history in histories:
                for change in changes:
                    groups[log.name, history, condition, _name(change)] = [
                        Job(log, history, OEELM, settings | change | {"seed": seed})
                        for seed in range(seeds)
                    ]
    return groups


def print_ablations(title, results, logs, histories):
    """A change is set against its condition unchanged, and that against the defaults."""
    steady = [log for log in logs if not log.body_changes()]
    columns = [(logs, "step"), (steady, "step"), (logs, "rollout"), (logs, "recall")]
    rows = []
    for history in histories:
        for condition, (_, _, changes) in CONDITIONS.items():
            for change in changes:
                tried = (history, condition, _name(change))
                reference = (history, condition if change else "defaults", _name({}))
                if tried != reference and (logs[0].name, *tried) in results:
                    cells = [_ratio(results, *column, tried, reference) for column in columns]
                    rows.append([*tried, reference[1], *cells])
    header = ["History", "Condition", "Change", "Against", "One step", "One step, steady bodies"]
    header += ["Ten steps", "After a body returns"]
    print_table(f"{title}: ratios of error (least and greatest seed)", header, rows)


def _ratio(results, logs, figure, tried, reference):
    """The geometric mean over the logs, of the ratio of the means over the seeds."""
    names = [log.name for log in logs if figure in results[log.name, *tried][0]]
    if not names:
        return ""
    ours, theirs = (
        np.array([[run[figure] for run in results[name, *key]] for name in names])
        for key in (tried, reference)
    )
    by_seed = gmean(ours / theirs, axis=0)
    overall = gmean(ours.mean(axis=1) / theirs.mean(axis=1))
    return f"{overall:.3f} ({by_seed.min():.2f}, {by_seed.max():.2f})"


def _name(change):
    return ", ".join(f"`{name}={value!r}`" for name, value in change.items()) or "none"
