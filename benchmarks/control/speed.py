"""How long `inverse` and the exported C take, on the arm of `examples/feedforward.py`."""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.report import print_table
from examples import feedforward
from oeelm import ForwardModel
from oeelm_client.c_export import write_c


class Timed(ForwardModel):
    """Times each `inverse` of a control loop, and every fourth on a predictor too."""

    def __init__(self, **settings):
        super().__init__(**settings)
        self.own, self.predictors, self.steps = [], [], []

    def learn(self, state, action, next_state):
        self.steps.append(np.r_[state, action])
        return super().learn(state, action, next_state)

    def past(self):
        steps = np.array(self.steps[len(self.steps) - self.channels.history :]).reshape(-1, 6)
        return steps[:, :4], steps[:, 4:]

    def inverse(self, *arguments):
        if len(self.own) % 4 == 0:
            predictor, past = self.predictor(), self.past()
            start = time.perf_counter()
            predictor.inverse(*arguments, past=past if self.channels.history else None)
            self.predictors.append(time.perf_counter() - start)
        start = time.perf_counter()
        result = super().inverse(*arguments)
        self.own.append(time.perf_counter() - start)
        return result


def time_c(model):
    """Microseconds for a step and for its Jacobians, and the step's distance from Python's."""
    predictor, past = model.predictor(), model.past()
    state, action = np.split(model.steps[-9], [4])
    numbers = " ".join(map(repr, np.concatenate([state, action, *past], axis=None).tolist()))
    with tempfile.TemporaryDirectory() as folder:
        write_c(predictor, folder)
        flags = ["-O3", "-Wall", "-Werror", "-I."]
        subprocess.run(["gcc", *flags, "-c", "oeelm.c"], cwd=folder, check=True)
        timer = Path(__file__).with_name("timer.cpp")
        subprocess.run(["g++", *flags, timer, "oeelm.o"], cwd=folder, check=True)
        output = subprocess.check_output([Path(folder, "a.out")], input=numbers, text=True)
    step, linearize, *next_state = map(float, output.split())
    distance = np.abs(next_state - predictor.step(state, action, past=past)).max()
    return f"{step:.1f}", f"{linearize:.1f}", f"{distance:.0e}", len(predictor.weights())


def report():
    calls, exported = [], []
    for history in 0, 1, "auto":
        model = Timed(**feedforward.CHANNELS | {"history": history})
        feedforward.track(model)
        for name, times in ("model", model.own), ("predictor", model.predictors):
            calls.append((history, name, *1000 * np.percentile(times, [50, 99])))
        exported.append((history, *time_c(model)))
    rows = [(history, name, f"{median:.2f}", f"{p99:.2f}") for history, name, median, p99 in calls]
    print_table("`inverse`", ("History", "On the", "Median (ms)", "99th percentile"), rows)
    header = "History", "Step (µs)", "With Jacobians", "Distance from Python", "Weights"
    print_table("The exported C", header, exported)
