"""A small two-link arm, as the messages that its driver and its controller publish."""

import numpy as np

JOINTS = ["shoulder", "elbow"]
PUBLISHERS = {
    "/joint_states": ("sensor_msgs/msg/JointState", "reliable"),
    "/cmd": ("sensor_msgs/msg/JointState", "reliable"),
}
CHANNELS = ["--state", "/joint_states.position.*,/joint_states.velocity.*", "--action", "/cmd.*"]
START = 1_700_000_000 * 10**9


def header(nanoseconds):
    return {"stamp": dict(zip(("sec", "nanosec"), divmod(nanoseconds, 10**9), strict=True))}


def motion(seconds, weakens_at=None):
    """[seconds, topic, fields]: states at 500 Hz and torques at 50 Hz, with jittered stamps."""
    random = np.random.default_rng(0)
    q, dq, torque, messages = np.zeros(2), np.zeros(2), np.zeros(2), []
    for n in range(round(seconds * 500)):
        t, stamp = n / 500, START + n * 2 * 10**6 + int(random.integers(20_000))
        if n % 10 == 0:
            torque = random.uniform(-1, 1, 2) - 0.5 * q
            fields = {"header": header(stamp - 10**5), "name": JOINTS, "effort": torque.tolist()}
            messages.append([t, "/cmd", fields])
        order = random.permutation(2)
        fields = {"header": header(stamp), "name": [JOINTS[each] for each in order]}
        fields["position"] = (q + random.normal(0, 1e-4, 2))[order].tolist()
        fields["velocity"] = (dq + random.normal(0, 2e-3, 2))[order].tolist()
        messages.append([t, "/joint_states", fields])

        strength = [1, 0.5 if weakens_at and t >= weakens_at else 1]
        coupling = 0.004 + 0.003 * np.cos(q[1])
        inertia = [[0.016 + 2 * coupling, coupling], [coupling, 0.012]]
        gravity = 0.2 * np.sin(q.sum()) + np.array([0.4 * np.sin(q[0]), 0])
        dq = dq + np.linalg.solve(inertia, strength * torque - gravity - 0.1 * dq) / 500
        q = q + dq / 500
    return messages
