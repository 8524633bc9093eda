import os
import subprocess
import sys

import pytest

from tests.ros.processes import ROS_PYTHON, UNSHARE, start_loopback

INSIDE = "INSIDE_NETWORK_NAMESPACE"


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """A test of `test_node.py` runs in a pytest of its own, in a new network namespace."""
    if pyfuncitem.path.name != "test_node.py":
        return None
    if not ROS_PYTHON:
        pytest.skip("needs ROS_PYTHON, a Python with ROS 2; see .ci/tools/ros.sh")
    if os.environ.get(INSIDE):
        start_loopback()
        return None
    test = f"{pyfuncitem.path}::{pyfuncitem.name}"
    command = [*UNSHARE, sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", test]
    result = subprocess.run(command, env=os.environ | {INSIDE: "1"}, capture_output=True, text=True)
    if result.returncode:
        pytest.fail(result.stdout + result.stderr, pytrace=False)
    return True
