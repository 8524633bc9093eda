"""The robot whose waits are measured."""

import itertools
import time

import numpy as np

from oeelm_client import frames

STATES, ACTIONS = 17, 6
PERIOD = 0.01


def learn_frames(rows=1):
    """Endless frames of a random smooth system."""
    random = np.random.default_rng(0)
    states, actions = random.normal(size=(4096, STATES)), random.normal(size=(4096, ACTIONS))
    after = states + 0.1 * np.tanh(np.c_[states, actions] @ random.normal(size=(23, STATES)) / 4)
    for seq in itertools.count(1):
        start = seq * rows % (len(states) - rows)
        s, a, n = (frames.pack(part[start : start + rows]) for part in (states, actions, after))
        if rows == 1:
            frame = frames.Learn(seq=seq, state=s, action=a, next_state=n)
        else:
            frame = frames.LearnMany(seq=seq, states=s, actions=a, next_states=n)
        yield frames.encode_binary(frame)


def drive(robot, source, seconds, stop=None):
    """Each delay counts from when its sample was due, so a stall counts for all it holds up."""
    began, delays = time.perf_counter(), []
    for step in range(round(seconds / PERIOD)):
        if stop and stop.is_set():
            break
        due, frame = began + step * PERIOD, next(source)
        time.sleep(max(due - time.perf_counter(), 0))
        robot.send(frame)
        reply = robot.recv(60)
        delays.append(time.perf_counter() - due)
        assert frames.decode_reply(reply).predicted
    return delays
