"""What the robot and the floods send."""

import itertools

import numpy as np

from oeelm_client.wire import frames

STATES, ACTIONS = 17, 6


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
