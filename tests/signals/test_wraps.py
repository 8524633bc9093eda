import math

import numpy as np
import pytest

from oeelm_client.core.errors import InputError
from oeelm_client.signals.selection import Columns, Patterns, choose
from oeelm_client.signals.wraps import check_wraps, find_period

RANDOM = np.random.default_rng(0)
TIME = np.arange(900) / 50
TURNS = 0.3 * TIME + np.sin(TIME)


@pytest.mark.parametrize("period", [math.tau, 360, 36000, 1024, 4096, 2**16, 1, 4000, 6400])
@pytest.mark.parametrize("low", [0, -0.5])
@pytest.mark.parametrize("rows", [200, 900], ids=["one wrap", "several"])
def test_a_period_is_found(period, low, rows):
    values = ((TURNS[:rows] + RANDOM.normal(0, 2e-4, rows) - low) % 1 + low) * period
    assert find_period(values.round() if period > 1000 else values) == period


def test_a_compass_at_rest_near_north():
    assert find_period(RANDOM.normal(0, 0.5, 500) % 360) == 360


@pytest.mark.parametrize(
    "values",
    [
        TURNS,
        RANDOM.uniform(0, 360, 900),
        255.0 * (np.sin(TIME) > 0),
        (np.sin(TIME) > 0) + RANDOM.normal(0, 0.01, 900),
        np.clip(300 * (np.sin(TIME) > 0) + RANDOM.normal(0, 2, 900), 0, None),
        np.where(TIME == 4, 100, np.sin(TIME)),
        0.8 ** (TIME % 1 * 50),
    ],
    ids=["smooth", "noise", "a switch", "a contact", "a force", "a spike", "kicks"],
)
def test_other_jumps_are_no_wraps(values):
    assert find_period(values) is None


def notes(values, *angles, name="yaw"):
    selection = choose(Columns([name]), Patterns([name], angles=angles))
    return " ".join(check_wraps({name: values}, selection))


def test_degrees_are_never_taken_for_radians_in_silence():
    degrees = TURNS % 1 * 360
    with pytest.raises(InputError, match="not in radians: pass --angles 'yaw=360'"):
        notes(degrees, "yaw")
    with pytest.raises(InputError, match="in degrees"):
        notes(np.sin(TIME), "*", name="yaw (deg)")
    assert "If it is in degrees" in notes(80 * np.sin(TIME), "yaw")
    assert "--angles 'yaw=360'" in notes(degrees)
    assert notes(degrees, "yaw=360") == notes(np.radians(degrees), "yaw") == ""


def test_periods_on_the_command_line():
    columns = Columns(["a", "q[0]", "q[1]", "k=1"])
    chosen = choose(columns, Patterns(["*"], angles=["a,q=4096", "k=1"]))
    assert chosen.angles == {"a": math.tau, "q[0]": 4096, "q[1]": 4096, "k=1": math.tau}
    for wrong, message in (("a=deg", "NAME=PERIOD"), ("a=0", "period"), ("b=360", "no state")):
        with pytest.raises(InputError, match=message):
            choose(columns, Patterns(["*"], angles=[wrong]))
