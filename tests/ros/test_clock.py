"""Simulated time, from a `/clock` that may be slower than the topics."""

from types import SimpleNamespace as Message

import pytest

from oeelm_client.ros.clock import SimulatedClock

STEP = 10**7


def moment(step):
    return Message(sec=step * STEP // 10**9, nanosec=step * STEP % 10**9)


def simulate(steps, order, every, stamped_commands):
    """The step that each message is put at, by topic, beside the one at which it was sent."""
    clock, found, arrival, tick = SimulatedClock(), [], 0, 0
    for step in steps:
        arrival += (1 + step % 3) * 4 * 10**6  # The simulator's speed is not steady.
        for topic in order:
            arrival += 10**5
            tick = step - step % every if topic == "/clock" else tick
            stamp = {"/state": step, "/cmd": tick * stamped_commands}.get(topic, 0)
            message = Message(clock=moment(step), header=Message(stamp=moment(stamp)), step=step)
            if topic != "/clock" or step % every == 0:
                found += clock.convert([(arrival, topic, message)], arrival)
    found += clock.convert([], arrival + 10**9)
    return [(topic, time / STEP, message.step) for time, topic, message in found]


@pytest.mark.parametrize("stamped_commands", [False, True], ids=["no stamp", "the last tick"])
@pytest.mark.parametrize("every", [1, 10, 100])
@pytest.mark.parametrize(
    "order", ["/clock /state /cmd", "/clock /cmd /state", "/state /cmd /clock"]
)
@pytest.mark.parametrize(
    "steps",
    [range(500, 900), [*range(500, 750), *range(100, 350)], [*range(500, 750), *range(9000, 9250)]],
    ids=["steady", "a reset", "a jump"],
)
def test_each_message_gets_its_own_step(steps, order, every, stamped_commands):
    found = simulate(steps, order.split(), every, stamped_commands)
    assert len(found) == 2 * len(steps)
    wrong = [(topic, sent) for topic, given, sent in found if given != sent]
    # Only at the very step of a jump may a message come before all word of it.
    assert {sent for _, sent in wrong} <= {100, 9000} - {steps[0]}
    assert ("/state", 100) not in wrong


def test_stamps_of_another_clock_are_ignored():
    clock, tick = SimulatedClock(), Message(clock=moment(100))
    message = Message(header=Message(stamp=moment(170_000_000_000)))
    found = clock.convert([(1, "/clock", tick), (2, "/state", message)], 10**9)
    assert found == [(100 * STEP, "/state", message)]
