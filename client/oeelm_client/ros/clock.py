"""The simulated time at which each message arrived, for `use_sim_time`.

`/clock` may be far slower than the robot's topics: Gazebo's default is 10 Hz. But a simulator's own
messages carry stamps, and each of those shows the clock too, between two of its ticks.
"""

from typing import Any

from oeelm_client.signals import messages

CLOCK = "/clock"
FIRST_INTERVAL = 10**9  # nanoseconds between two ticks, until they have shown their own
LONGEST_HOLD = 50_000_000  # for which a message waits to see whether a stamp follows it closely

Arrival = tuple[int, str, Any]  # nanoseconds, the topic, and the message


class SimulatedClock:
    def __init__(self) -> None:
        self.time: int | None = None  # the latest that is known
        self._known_since = 0  # on the system's clock
        self._ticks = (0, 0)  # the last two
        self._interval = FIRST_INTERVAL
        self._latest: dict[str, int] = {}  # the time of each topic's last message
        self._stamps: dict[str, int] = {}  # and its last stamp that showed the clock
        self._held: list[Arrival] = []
        self._timed: list[Arrival] = []

    def convert(self, arrivals: list[Arrival], now: int) -> list[Arrival]:
        """From the system's clock to the simulated one, in order. A few wait for the next call."""
        for each in arrivals:
            arrival, topic, message = each
            if topic == CLOCK:
                self._tick(arrival, message.clock.sec * 10**9 + message.clock.nanosec)
            elif stamp := self._own_time(each):
                self._give(each, stamp)
            else:
                self._held.append(each)
        if (
            self.time is None
        ):  # The latest of each topic is kept, as it may be a command that holds.
            self._held = list({each[1]: each for each in self._held}.values())
        else:
            self._release(now - LONGEST_HOLD)
        timed, self._timed = self._timed, []
        return timed

    def _tick(self, arrival: int, tick: int) -> None:
        last = self._ticks[1]
        if self.time is None:
            self.time = tick
        elif tick > last:
            self._interval = min(tick - last, 2 * self._interval)  # A jump is no interval.
        self._release(arrival)
        if tick < last:
            self._restart(tick)
        elif tick > self.time:
            self.time, self._known_since = tick, arrival
        self._ticks = (last, tick)

    def _own_time(self, arrived: Arrival) -> int | None:
        """The message's stamp, if that is a finer reading of the clock, which then moves on."""
        arrival, topic, message = arrived
        if self.time is None or not (stamp := messages.stamp(message)):
            return None
        if stamp < self._stamps.get(topic, 0) - self._interval:  # a reset, before its first tick
            self._release(arrival)
            self._restart(stamp)
        # A node that has only `/clock` stamps its messages with the last tick.
        elif stamp in self._ticks or not -1 < (stamp - self._ticks[1]) / self._interval < 2:
            return None
        self._stamps[topic] = stamp
        if stamp > self.time:
            # A command that comes just before a state belongs to it, and not to the state before.
            self._release(arrival - (arrival - self._known_since) // 4)
            self.time, self._known_since = stamp, arrival
        self._release(arrival)
        return stamp

    def _restart(self, time: int) -> None:
        self.time, self._latest, self._stamps = time, {}, {}
        self._ticks = (time - self._interval,) * 2  # The next tick does not go back again.

    def _release(self, until: int) -> None:
        """Give the present time to the messages that had come by then."""
        assert self.time is not None
        for each in self._held:
            if each[0] <= until:
                self._give(each, self.time)
        self._held = [each for each in self._held if each[0] > until]

    def _give(self, arrived: Arrival, time: int) -> None:
        _, topic, message = arrived
        self._latest[topic] = max(time, self._latest.get(topic, time))
        self._timed.append((self._latest[topic], topic, message))
