"""The bridge as a ROS 2 node: one loop that takes messages, sends transitions and reports."""

import re
import signal
import threading
import time
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from oeelm_client.core.errors import InputError
from oeelm_client.core.text import printable
from oeelm_client.ros.bridge import Bridge
from oeelm_client.ros.clock import CLOCK
from oeelm_client.ros.health import Component, Level, components
from oeelm_client.ros.topics import Topics

# Seconds on a steady clock, which goes on while a simulation is paused.
SEND_EVERY = 0.1
DISCOVER_EVERY = 0.25
REPORT_EVERY = 1.0  # as REP 107 has it


def run(bridge: Bridge, ros_arguments: list[str]) -> None:
    """Until SIGINT or SIGTERM. What has arrived by then is still sent."""
    stopped = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopped.set())
    try:
        rclpy.init(args=ros_arguments, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise InputError(f"ROS 2 did not start: {error}") from None
    node = rclpy.create_node("oeelm_" + re.sub(r"\W", "_", bridge.uplink.name, flags=re.ASCII))
    try:
        _loop(node, bridge, stopped)
    finally:
        node.destroy_node()
        rclpy.try_shutdown()


def _loop(node: Any, bridge: Bridge, stopped: threading.Event) -> None:
    topics, reporter = Topics(node), _Reporter(node, bridge)
    executor = SingleThreadedExecutor()  # for the node's own services, such as its parameters
    executor.add_node(node)
    discovered = sent = 0.0
    reported = time.monotonic()
    while True:
        last, now = stopped.is_set(), time.monotonic()
        for topic, message, arrival in topics.take():
            bridge.receive(topic, message, arrival, now)
        if last or now - sent >= SEND_EVERY:
            sent = now
            bridge.advance(now, last)
            executor.spin_once(timeout_sec=0)
        if last:
            return
        if now - discovered >= DISCOVER_EVERY:
            discovered = now
            topics.follow(bridge.topics(topics.in_graph()))
        if now - reported >= REPORT_EVERY:
            reported = max(reported + REPORT_EVERY, now - REPORT_EVERY)
            if topics.lacks_clock():
                bridge.waiting = f"{CLOCK}, since use_sim_time is set"
            reporter.report(components(bridge, list(topics.problems.values()), now))
        time.sleep(topics.pause)


class _Reporter:
    """Publishes the components, and logs each change of their messages."""

    def __init__(self, node: Any, bridge: Bridge) -> None:
        self._node, self._uplink = node, bridge.uplink
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._logged: dict[str, str] = {}

    def report(self, found: list[Component]) -> None:
        array = DiagnosticArray(status=[self._status(component) for component in found])
        array.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(array)
        logger = self._node.get_logger()
        for name, level, message, _ in found:
            wording = re.sub(r"[\d,.]+", "", message)  # A count that grows is no news.
            if level == Level.STALE or self._logged.get(name) == wording:
                continue
            self._logged[name], line = wording, printable(f"{name}: {message}")
            if level == Level.OK:
                logger.info(line)
            elif level == Level.WARN:
                logger.warning(line)
            else:
                logger.error(line)

    def _status(self, component: Component) -> Any:
        def text(value: object) -> str:
            return f"{value:.6g}" if isinstance(value, float) else printable(str(value))

        return DiagnosticStatus(
            level=bytes([component.level]),
            name=f"{self._node.get_name()}: {component.name}",
            message=text(component.message),
            hardware_id=self._uplink.name,
            values=[KeyValue(key=text(k), value=text(v)) for k, v in component.values.items()],
        )
