"""The client of the first release, against the present server."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from tests.client.clients import swings

RELEASED = Path(__file__).with_name("released")


def test_a_program_of_the_first_release_keeps_working(server, name, tmp_path):
    states, actions, next_states = swings(1500)
    np.savez(tmp_path / "log.npz", states=states, actions=actions, next_states=next_states)
    subprocess.run(
        [sys.executable, RELEASED / "program.py", server.url, name, tmp_path],
        env=os.environ | {"PYTHONPATH": str(RELEASED / "oeelm_client-0.1.0-py3-none-any.whl")},
        check=True,
        timeout=300,
    )
