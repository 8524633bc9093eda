import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def figures(example, *arguments, cwd=None):
    """Run an example as a user would. Returns each number that ends a line after a colon."""
    command = [sys.executable, ROOT / "examples" / example, *arguments]
    output = subprocess.check_output(command, text=True, cwd=cwd)
    return [float(number) for number in re.findall(r": (\S+)$", output, re.MULTILINE)]


def test_the_robots_loop_teaches_its_model(server):
    samples, skill = figures("robot_loop.py", server.url)
    server.http.delete("/v1/models/loop-example")
    assert samples == 3000
    assert skill > 0.99


def test_mppi_swings_the_pendulum_up(server):
    [height] = figures("mppi.py", server.url)
    server.http.delete("/v1/models/mppi-example")
    assert height > 0.9


def test_learning_improves_on_a_urdf():
    alone, learned = figures("from_urdf.py")
    assert learned < 0.3 * alone


def test_mppi_steers_a_car_with_a_hidden_delay_far_from_where_it_learned():
    history, error_in_cm = figures("vehicle.py")
    assert history >= 8
    assert error_in_cm < 10


def test_the_inverse_as_feedforward_tracks_twenty_times_better_with_a_load_too():
    free, loaded, free_with_model, loaded_with_model = figures("feedforward.py")
    assert free > 20 * free_with_model
    assert loaded > 20 * loaded_with_model


def test_nonlinear_mpc_recovers_from_a_reversed_motor_by_new_weights():
    healthy, largest, at_the_end = figures("nmpc.py")
    assert healthy < 2
    assert at_the_end < 20 < largest


def test_the_cheetah_learns_to_move_and_its_dead_motor_is_drawn(tmp_path):
    at_random, planned, _ = figures("legged.py", "5", "300", cwd=tmp_path)
    assert planned > at_random
    assert (tmp_path / "legged.png").stat().st_size > 5000
