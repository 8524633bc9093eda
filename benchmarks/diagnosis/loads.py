"""A two-link arm switches among three loads. Are they seen untold, and what is telling worth?"""

from itertools import islice, pairwise

import numpy as np

from benchmarks.diagnosis.faults import PATIENCE, part
from benchmarks.diagnosis.robots import loaded_arm
from benchmarks.robots.log import Log
from oeelm import ForwardModel

ROWS, SEEDS, AFTER = 36_000, 3, 50
WAYS = "never told", "each load named once", "told at each switch"


def switches(seed: int, way: str, history: int | str) -> list[tuple[bool, bool, float]]:
    """For each switch to a load that was carried before: was it seen, named, and the next error."""
    steps = islice(loaded_arm(np.random.default_rng(seed)), ROWS)
    log = Log(*map(np.array, zip(*steps, strict=True)))
    samples, loads = (log.state[:-1], log.action[:-1], log.state[1:]), log.regime[:-1]
    variance = (samples[2] - samples[0]).var(axis=0)
    model, results = ForwardModel(state=4, action=2, history=history), []
    starts = np.flatnonzero(np.r_[True, loads[1:] != loads[:-1], True])
    for start, stop in pairwise(starts.tolist()):
        load, before = str(loads[start]), model.status().body
        known, check = load in loads[:start], min(start + PATIENCE, stop)
        if way == WAYS[2] or (way == WAYS[1] and not known):
            model.set_body(load)
        first = part(samples, start, check)
        errors = (model.learn_many(*first) - first[2])[:AFTER] ** 2 / variance
        if known and check < stop:
            status = model.status()
            results.append((status.body != before, status.body_name == load, errors.mean()))
        model.learn_many(*part(samples, check, stop))
    return results


def rows(history: int | str) -> list[list[str]]:
    table = []
    for way in WAYS:
        runs = [each for seed in range(SEEDS) for each in switches(seed, way, history)]
        seen, named, error = np.sum(runs, axis=0)
        shares = [f"{count:.0f} of {len(runs)}" for count in (seen, named)]
        table.append([way, shares[0], shares[1] * (way != WAYS[0]), f"{error / len(runs):.2g}"])
    return table
