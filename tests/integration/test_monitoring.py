"""Real Prometheus scrapes the real server while a robot streams."""

import math
import re

import pytest
from websockets.sync.client import connect

from oeelm.demo.endless import PHASE
from tests.serving import wait_until
from tests.stack import DASHBOARD, QUERIES, RULES


def values(series):
    return [number for each in series if math.isfinite(number := float(each["value"][1]))]


def test_the_server_wants_the_token_that_prometheus_has(stack):
    assert stack.server.get("/metrics", headers={"Authorization": ""}).status_code == 401
    assert values(stack.query('up{job="oeelm"}')) == [1]


def test_the_model_selector_offers_the_robot(stack, robot):
    [selector] = DASHBOARD["templating"]["list"]
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", selector["query"]).groups()
    assert robot in [series["metric"][label] for series in stack.query(metric)]


@pytest.mark.parametrize(("title", "query"), QUERIES, ids=[title for title, _ in QUERIES])
def test_a_panel_has_data(stack, robot, title, query):
    query = query.replace("$model", robot).replace("$__rate_interval", "8s")
    assert wait_until(lambda: values(stack.query(query)))


def test_every_metric_that_a_panel_or_rule_names_exists(stack, robot):
    """A misspelt name can hide behind an `or`, and an alert on it would never fire."""
    text = " ".join([query for _, query in QUERIES] + [rule["expr"] for rule in RULES])
    names = set(re.findall(r"(?<![\w:])oeelm_\w+", text))
    assert len(names) > 15
    served = re.findall(r"^# TYPE (\w+)", stack.server.get("/metrics").text, re.M)
    assert {name.removesuffix("_bucket") for name in names} <= set(served)


def test_the_damage_shows_in_the_error_series(stack, robot):
    model = f'model="{robot}"'
    wait_until(lambda: stack.query(f"oeelm_samples_learned_total{{{model}}} > {1.25 * PHASE}"), 180)
    [errors] = stack.query(f'oeelm_error{{{model}, channel="elbow_speed"}}[30m]')
    [counts] = stack.query(f"oeelm_samples_learned_total{{{model}}}[30m]")
    samples = {time: float(count) for time, count in counts["values"]}

    def worst(start, end):
        within = (error for time, error in errors["values"] if start < samples[time] <= end)
        return max(map(float, within))

    assert worst(PHASE, 1.5 * PHASE) > 2 * worst(0.7 * PHASE, PHASE)


def test_a_learned_model_is_trusted(stack, robot):
    assert wait_until(lambda: stack.query(f'oeelm_condition_level{{model="{robot}"}} == 0'))


def test_a_refused_sample_fires_its_alert(stack, robot):
    alerts = f'ALERTS{{model="{robot}", alertstate="firing", alertname!="OeelmBodyChanged"}}'
    assert stack.query(alerts) == []
    headers = {"Authorization": f"Bearer {stack.token}"}
    address = f"ws{stack.url.removeprefix('http')}/v1/models/{robot}/stream"
    with connect(address, additional_headers=headers, proxy=None) as socket:
        socket.recv(60)
        socket.send('{"type": "learn", "seq": 1, "state": [0], "action": [0], "next_state": [0]}')
        assert "wrong_length" in socket.recv(60)
    [alert] = wait_until(lambda: stack.query(alerts))
    assert alert["metric"]["alertname"] == "OeelmSamplesRefused"
    assert alert["metric"]["reason"] == "wrong_length"
