"""Writes `2-in-use.tar.xz`: models as users keep them, each with its predictor and weights files.

It was run once, by release 0.2.0 and with that release's tests on the path. `answers.json` holds
what that release answered.
"""

import json
import shutil
import tempfile
from dataclasses import asdict
from pathlib import Path

import numpy as np

from oeelm import ForwardModel
from tests.learners.default.rigs import rows, swing
from tests.model import systems

COUNTERS = ["samples", "observed", "episodes", "learning", "body", "body_name", "body_changes"]


def coarse(log):
    return [np.round(part * 4096) / 4096 for part in log]


def car_with_named_bodies():
    model = ForwardModel(**systems.CAR, history="auto", features=10, dt=0.1, missing="predict")
    states, actions, next_states = log = coarse(systems.car(1300))
    model.set_body("empty")
    model.learn_many(*rows(log, 0, 500))
    model.set_body("läden")
    model.learn_many(states[500:900], 2 * actions[500:900], next_states[500:900])
    model.set_body("empty")
    model.learn_many(*rows(log, 900, 1200))
    return model, rows(log, 1200)


def paused_drone():
    model = ForwardModel(**systems.DRONE, history=1, features=8, rehearsals=0, archive=False)
    log = systems.drone(700)
    model.learn_many(*rows(log, 0, 600))
    model.learning = False
    return model, rows(log, 600)


def arm_with_faults(sensor_sticks):
    """Its second motor is reversed, and stays so."""
    model = ForwardModel(state=4, action=2, history="auto", features=12)
    states, actions, next_states = log = coarse(swing(2700, noise=0.01))
    actions[1500:, 1] *= -1
    if sensor_sticks:
        states[2400:, 0] = next_states[2399:, 0] = states[2400, 0]
    model.learn_many(*rows(log, 0, 2600))
    kinds = [event.kind for event in model.events()]
    assert kinds == ["changed", "sensor_stuck"][: 1 + sensor_sticks], model.events()
    return model, rows(log, 2600)


def write(folder, name, model, future):
    predictor, steps = model.predictor(), model.channels.history
    model.save(folder / f"{name}.model")
    (folder / f"{name}.predictor").write_bytes(predictor.to_bytes())
    (folder / f"{name}.weights").write_bytes(predictor.to_weights_file())
    states, actions, _ = future
    queries = []
    for row in range(steps, steps + 40, 10):
        state, plan = states[row], actions[row : row + 5]
        past = states[row - steps : row], actions[row - steps : row]
        predicted, std = model.predict(state, plan[0], past=past, return_std=True)
        queries.append(
            {
                "state": state,
                "plan": plan,
                "past": past,
                "predicted": predicted,
                "std": std,
                "path": model.rollout(state, plan, past=past),
                "d_action": model.linearize(state, plan[0], past=past)[2],
                "step": predictor.step(state, plan[0], past=past),
            }
        )
    return {
        "settings": model.spec.model_dump(mode="json"),
        "status": {key: getattr(model.status(), key) for key in COUNTERS},
        "events": [asdict(event) for event in model.events()],
        "bodies": [asdict(body) for body in model.bodies()],
        "queries": queries,
        "future": future,
    }


if __name__ == "__main__":
    models = {
        "car": car_with_named_bodies(),
        "drone": paused_drone(),
        "failed-motor": arm_with_faults(sensor_sticks=False),
        "stuck-sensor": arm_with_faults(sensor_sticks=True),
    }
    with tempfile.TemporaryDirectory() as folder:
        then = {name: write(Path(folder), name, *made) for name, made in models.items()}
        Path(folder, "answers.json").write_text(json.dumps(then, default=np.ndarray.tolist))
        stem = Path(__file__).with_name("2-in-use")
        shutil.make_archive(stem, "xztar", folder, owner="root", group="root")
