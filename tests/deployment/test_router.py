"""The shipped router with Compose's list of nodes, a name server and one node, all on loopback."""

import re
import socket
import socketserver
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from deploy.local.programs import ROUTER_CONFIG, Router, find, is_ready
from tests.serving import wait_until
from tests.stack import ROOT

NODES = (ROOT / "deploy/compose-nodes.cfg").read_text()


def test_no_two_sections_share_a_name():
    """HAProxy refuses that from 3.3 on."""
    text = ROUTER_CONFIG.read_text() + NODES
    names = re.findall(r"^(?:defaults|frontend|backend) (\S+)", text, re.MULTILINE)
    assert len(names) == len(set(names)) > 4


class Node(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


class Names(socketserver.BaseRequestHandler):
    """Every name is 127.0.0.1. In an outage, each node's meets another kind of failure."""

    def handle(self):
        query, channel = self.request
        question = query[12 : query.index(b"\0", 12) + 5]
        code = {b"node1": None, b"node2": 2, b"node3": 3}[question[1:6]] if self.server.out else 0
        if code is not None:
            address = b"\xc0\x0c\0\1\0\1\0\0\0\1\0\4" + socket.inet_aton("127.0.0.1")
            answers = not code and question.endswith(b"\0\1\0\1")
            header = query[:2] + bytes([0x81, 0x80 | code, 0, 1, 0, answers, 0, 0, 0, 0])
            channel.sendto(header + question + address * answers, self.client_address)


@contextmanager
def serving(server):
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_healthy_nodes_outlast_an_outage_of_dns(tmp_path):
    """HAProxy's own patience is 30 s."""
    if not find("haproxy"):
        pytest.skip("needs haproxy")
    with (
        serving(ThreadingHTTPServer(("127.0.0.1", 0), Node)) as node,
        serving(socketserver.UDPServer(("127.0.0.1", 0), Names)) as names,
    ):
        names.out = False
        nodes = NODES.replace(":8000", f":{node.server_port}").replace(
            "parse-resolv-conf", f"nameserver own 127.0.0.1:{names.server_address[1]}"
        )
        router = Router(tmp_path / "router.log").start_with(nodes)
        try:
            wait_until(lambda: router.log_path.read_text().count("changed its IP") == 6)
            names.out, before = True, len(router.log_path.read_text())
            time.sleep(37)
            assert "maintenance" not in router.log_path.read_text()[before:]
            wait_until(lambda: is_ready(f"http://127.0.0.1:{router.port}"))
        finally:
            router.stop()
