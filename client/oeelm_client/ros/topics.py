"""Subscriptions that follow their publishers, and messages with their times of arrival.

Messages are not handed over by an executor, one callback each. They wait in the middleware's queues
and are taken in batches, with the time at which the middleware received them. That costs a fraction
of the CPU time, and a moment for which this process is held up does not distort their times.
"""

import re
import time
from collections.abc import Iterable
from importlib import import_module
from operator import itemgetter
from typing import Any, NamedTuple

import rclpy
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from oeelm_client.core.errors import InputError
from oeelm_client.ros.clock import CLOCK, Arrival, SimulatedClock

DEPTH = 2000  # messages that a topic's queue holds between two batches; older ones are lost


class _Subscription(NamedTuple):
    kind: str  # of message, as `package/msg/Name`
    reliable: bool
    latched: bool
    inner: Any


class Topics:
    def __init__(self, node: Any) -> None:
        self.problems: dict[str, str] = {}  # by topic
        self._node = node
        self._subscriptions: dict[str, _Subscription] = {}
        self._taken: list[Arrival] = []  # on the system's clock
        self._clock = SimulatedClock()
        # The executor passes over a group in which a callback seems to be running.
        self._group = MutuallyExclusiveCallbackGroup()
        self._busy = node.create_guard_condition(lambda: None, self._group)
        self._group.beginning_execution(self._busy)
        # Fast DDS notes when a message arrives. Others do not, so they are asked much more often.
        self._notes_arrival = "fastrtps" in rclpy.get_rmw_implementation_identifier()
        self.pause = 0.05 if self._notes_arrival else 0.001  # seconds between two batches

    @property
    def simulated(self) -> bool:
        return bool(self._node.get_parameter("use_sim_time").value)

    def lacks_clock(self) -> bool:
        return self.simulated and self._clock.time is None

    def in_graph(self) -> list[str]:
        return [name for name, _ in self._node.get_topic_names_and_types()]

    def follow(self, topics: Iterable[str]) -> None:
        """Subscribe to those that have a publisher, in a way that suits all its publishers."""
        wanted = {*topics, CLOCK} if self.simulated else set(topics)
        self.problems = {}
        for topic in self._subscriptions.keys() - wanted:
            self._unsubscribe(topic)
        for topic in wanted:
            try:
                publishers = self._node.get_publishers_info_by_topic(topic)
            except Exception as error:  # Each distribution has other types for a bad name.
                cause = str(error).splitlines()[0]
                raise InputError(f"{topic!r} is no topic's name ({cause})") from None
            if publishers:
                self._subscribe(topic, publishers)

    def take(self) -> list[tuple[str, Any, int]]:
        """The messages since the last call, in order: each with its topic and its microseconds."""
        # The clock comes last, so that every tick before a message is known.
        for topic in sorted(self._subscriptions, key=CLOCK.__eq__):
            self._drain(topic)
        taken, self._taken = sorted(self._taken, key=itemgetter(0)), []
        if self.simulated:
            taken = self._clock.convert(taken, time.time_ns())
        return [(topic, message, (arrival + 500) // 1000) for arrival, topic, message in taken]

    def _subscribe(self, topic: str, publishers: list[Any]) -> None:
        kinds = sorted({each.topic_type for each in publishers})
        offers = [each.qos_profile for each in publishers]
        # A subscription hears only the publishers that offer at least what it asks for.
        reliable = all(qos.reliability == ReliabilityPolicy.RELIABLE for qos in offers)
        latched = all(qos.durability == DurabilityPolicy.TRANSIENT_LOCAL for qos in offers)
        present = self._subscriptions.get(topic)
        kind = present.kind if present and present.kind in kinds else kinds[0]
        if len(kinds) > 1:
            self.problems[topic] = f"{topic} has the types {', '.join(kinds)}; only {kind} is read"
        if present and present[:3] == (kind, reliable, latched):
            return
        if (message_class := _message_class(kind)) is None:
            self.problems[topic] = f"{kind} of {topic} cannot be imported; source its workspace"
            return
        if present:
            self._unsubscribe(topic)
        qos = QoSProfile(
            depth=DEPTH,
            reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
        )
        inner = self._node.create_subscription(
            message_class, topic, lambda message: None, qos, callback_group=self._group
        )
        self._subscriptions[topic] = _Subscription(kind, reliable, latched, inner)

    def _unsubscribe(self, topic: str) -> None:
        self._drain(topic)
        self._node.destroy_subscription(self._subscriptions.pop(topic).inner)

    def _drain(self, topic: str) -> None:
        """`take_message` is the call that `rclpy`'s executor makes, alike from Humble on."""
        inner = self._subscriptions[topic].inner
        with inner.handle:
            for _ in range(DEPTH):
                if (found := inner.handle.take_message(inner.msg_type, False)) is None:
                    break
                message, info = found
                arrival = info["received_timestamp"] if self._notes_arrival else 0
                self._taken.append((arrival or time.time_ns(), topic, message))


def _message_class(kind: str) -> Any:
    if not (match := re.fullmatch(r"(\w+)/(msg|action)/(\w+)", kind)):
        return None
    try:
        return getattr(import_module(f"{match[1]}.{match[2]}"), match[3], None)
    except ImportError:
        return None
