"""Writes the model files of a release, with what that release answered from them.

Run once for each format, with the released package and never again:

    PYTHONPATH=. python tests/model/formats/write.py 1

The files of format 1 were written by commit 9b15b5c, and those of format 2 by release 0.2.0.
"""

import json
import lzma
import sys
import tempfile
from pathlib import Path

import numpy as np

from oeelm import ForwardModel
from tests.learners.default.rigs import rows, swing
from tests.model.systems import SATELLITE, satellite

COUNTERS = [
    "samples",
    "episodes",
    "glitches",
    "features_replaced",
    "body",
    "body_changes",
    "body_returns",
]


def coarse(log):
    """Numbers of few bits, which compress well."""
    return [np.round(part * 1024) / 1024 for part in log]


def online_error(model, log):
    """The median error over the median change, which a wrapped angle does not disturb."""
    states, _, next_states = log
    missed, moved = next_states - model.learn_many(*log), next_states - states
    return float(np.mean(np.median(np.abs(missed), axis=0) / np.median(np.abs(moved), axis=0)))


def write(stem, model, past, future):
    for log in past:
        model.learn_many(*log)
    with tempfile.TemporaryDirectory() as folder:
        model.save(file := Path(folder, "model"))
        stem.with_suffix(".model.xz").write_bytes(lzma.compress(file.read_bytes()))
    states, actions, _ = rows(future[0], 0, 20)
    predicted, std = model.predict(states, actions, return_std=True, past=([], []))
    then = {
        "future": future,
        "predicted": predicted,
        "std": std,
        "path": model.rollout(states[0], actions[:3]),
        "status": {name: getattr(model.status(), name) for name in COUNTERS},
        "features": [(feature.id, feature.parent, feature.age) for feature in model.features()],
        "later": [(online_error(model, log), model.status().body) for log in future],
    }
    text = json.dumps(then, default=np.ndarray.tolist)
    stem.with_suffix(".json.xz").write_bytes(lzma.compress(text.encode()))


def main(version):
    folder = Path(__file__).parent
    healthy, reversed_motor = coarse(swing(2400)), coarse(swing(1200, seed=1, motor=-1.0))
    healthy[1][1000, 0] = 1e9  # a glitch
    write(
        folder / f"{version}-two-bodies",
        ForwardModel(state=4, action=2, history=2 if version == "1" else "auto", features=20),
        past=[rows(healthy, 0, 1800), rows(reversed_motor, 0, 900), rows(healthy, 1800, 2200)],
        future=[rows(healthy, 2200), rows(reversed_motor, 900)],
    )
    log = satellite(3100)
    for name, settings in {
        "bare": {"features": 17, "rehearsals": 0, "archive": False},
        "classic-tumbling": {"features": 100, "learner": "classic"},
    }.items():
        model = ForwardModel(**SATELLITE, history=1, **settings)
        write(folder / f"{version}-{name}", model, [rows(log, 0, 3000)], [rows(log, 3000)])


if __name__ == "__main__":
    main(sys.argv[1])
