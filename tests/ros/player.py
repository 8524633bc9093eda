"""A ROS 2 node that publishes what it is told to, and prints what comes on /diagnostics.

It runs in the tests' ROS environment. Each line of its input is JSON, with `publishers` to create
and `messages` to publish once they have a subscriber, each as [seconds from now, topic, fields].
"""

import json
import sys
import threading
import time
from importlib import import_module

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

printing = threading.Lock()


def say(**what):
    with printing:
        print(json.dumps(what), flush=True)


def filled(message, fields):
    for name, value in fields.items():
        inner = filled(getattr(message, name), value) if isinstance(value, dict) else value
        setattr(message, name, inner)
    return message


def heard(array):
    for status in array.status:
        values = {each.key: each.value for each in status.values}
        say(name=status.name, level=status.level[0], message=status.message, values=values)


rclpy.init()
listener, node = rclpy.create_node("listener"), rclpy.create_node("player")
listener.create_subscription(DiagnosticArray, "/diagnostics", heard, 100)
threading.Thread(target=rclpy.spin, args=(listener,), daemon=True).start()
publishers = {}
for line in sys.stdin:
    order = json.loads(line)
    for topic, (kind, quality) in order["publishers"].items():
        package, _, name = kind.split("/")
        qos = QoSProfile(depth=5000)
        if quality == "best effort":
            qos.reliability = ReliabilityPolicy.BEST_EFFORT
        elif quality == "latched":
            qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
        message_class = getattr(import_module(f"{package}.msg"), name)
        publishers[topic] = node.create_publisher(message_class, topic, qos), quality
    messages = [
        (seconds, publishers[topic][0], filled(publishers[topic][0].msg_type(), fields))
        for seconds, topic, fields in order["messages"]
    ]
    awaited = [each for each, quality in publishers.values() if quality != "latched"]
    while not all(each.get_subscription_count() for each in awaited):
        time.sleep(0.02)
    time.sleep(0.3 * bool(awaited))  # A subscriber finds its publisher a moment later, or earlier.
    start = time.monotonic()
    for seconds, publisher, message in messages:
        time.sleep(max(start + seconds - time.monotonic(), 0))
        publisher.publish(message)
    say(played=len(messages))
