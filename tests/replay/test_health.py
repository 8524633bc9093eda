"""What is different about today's log?"""

import numpy as np
import polars as pl
import pytest

from tests.replay.test_command import figures, replay

COLUMNS = "--state x,y --action 'left,$right' --features 32 --history 0"


def record(path, rows, right=1.0, seed=0):
    random = np.random.default_rng(seed)
    pushes, x = random.normal(size=(rows, 2)), np.zeros((rows, 2))
    for t in range(rows - 1):
        x[t + 1] = 0.9 * x[t] + pushes[t] * [1, right] + random.normal(0, 0.05, 2)
    pl.DataFrame(np.c_[x, pushes], ["x", "y", "left", "$right"]).write_csv(path)


@pytest.fixture(autouse=True)
def logs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    record("healthy.csv", 2501)
    record("same.csv", 501, seed=1)
    record("weak.csv", 501, right=0.5, seed=2)


def text(*arguments, **more):
    return " ".join(replay(*arguments, **more).stdout.split())


def test_a_weak_motor_is_named_in_the_report_the_json_and_the_plot(tmp_path):
    result = figures("healthy.csv", f"weak.csv {COLUMNS} --plot plot.svg")
    assert result["logs"] == [
        {"name": "healthy.csv", "transitions": 2500, "state": "healthy"},
        {"name": "weak.csv", "transitions": 500, "state": "changed"},
    ]
    suspect, event = result["health"]["suspects"][0], result["events"][0]
    assert (suspect["channel"], suspect["size"]) == ("$right", pytest.approx(0.5, abs=0.1))
    x, y = result["comparison"]["rms_error"].values()
    assert [x["earlier"], x["last"], y["earlier"]] == pytest.approx([0.05] * 3, rel=0.2)
    assert y["last"] == pytest.approx(0.5, rel=0.15)

    report = text("healthy.csv", f"weak.csv {COLUMNS}")
    assert f"At the end of weak.csv, {result['health']['summary']} (step" in report
    assert event["summary"] in report
    picture = (tmp_path / "plot.svg").read_text()
    assert all(each in picture for each in (event["summary"], "healthy.csv", "no longer learns"))


def test_the_same_robot_is_said_to_be_the_same():
    result = figures("healthy.csv", f"same.csv {COLUMNS}")
    assert (result["health"]["state"], result["events"]) == ("healthy", [])
    assert result["comparison"]["unfamiliar"] < 0.03
    for errors in result["comparison"]["rms_error"].values():
        assert errors["last"] == pytest.approx(errors["earlier"], rel=0.2)


def test_an_earlier_change_is_pointed_out_and_can_be_declared_healthy():
    assert "pass --baseline" in text("healthy.csv", f"weak.csv weak.csv {COLUMNS}")
    result = figures("healthy.csv", f"weak.csv weak.csv {COLUMNS} --baseline")
    assert result["health"]["state"] == "healthy"
    assert "two logs" in replay("weak.csv", f"{COLUMNS} --baseline", code=1).stderr


def test_what_cannot_be_judged_is_said():
    assert "too short for a baseline" in text("same.csv", f"weak.csv {COLUMNS}")
    classic = text("same.csv", f"weak.csv {COLUMNS} --learner classic --plot plot.png")
    assert "does not diagnose" in classic
    assert "Without adapting" in classic
