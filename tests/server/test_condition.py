"""The server's one verdict on a model."""

import time
from dataclasses import replace

import pytest

from oeelm import ForwardModel
from oeelm.server.http.messages import Description
from oeelm.server.monitoring.condition import judge
from oeelm_client.wire.health import Health, Suspect
from tests.server.wire import batch_frame, create, learn_frames, stream, swing
from tests.serving import Server

WELL = Health("healthy", 0.1, "It is like its baseline.", 0, (), {})
DEAD, STUCK = Suspect("elbow", "gain", 0.02), Suspect("q", "stuck", None)


def changed(*suspects):
    return {"health": replace(WELL, state="changed", suspects=suspects)}


def refusing(ago):
    return {"refused": 9, "last_refusal": "q is nan", "last_refusal_seconds": ago}


def findings(**differences):
    fields = vars(ForwardModel(1, features=4).status()) | {
        **{"name": "arm", "generation": "g", "spec": {}, "health": WELL, "last_event": None},
        **{"observed": 5000, "moving": True, "skill": 0.9, "horizon_skill": {"10": 0.8}},
        **{"idle_seconds": 0.1, "last_sample_time": 1.0, "last_refusal_seconds": None},
        **{"samples_per_second": 100.0, "streams": 1, "storage_error": None},
    }
    return judge(Description(**fields | differences)).findings


@pytest.mark.parametrize(
    ("differences", "codes"),
    [
        ({}, "healthy"),
        ({"health": replace(WELL, state="undiagnosed")}, "undiagnosed"),
        ({"health": None}, "unknown"),
        ({"horizon_skill": {"10": 0.7, "30": 0.23}}, "poor_rollouts"),
        ({"skill": -0.2, "storage_error": "full"}, "storage_failing no_skill"),
        ({"skill": 0.0, "moving": False}, "still healthy"),
        ({"skill": 0.3, "idle_seconds": 40}, "silent low_skill"),
        ({"skill": 0.3, "idle_seconds": 40, "learning": False}, "low_skill paused silent"),
        ({"missing": {"q": 3}}, "missing healthy"),
        ({"missing": {"q": 300}}, "missing"),
        (changed(DEAD, STUCK), "sensor_stuck changed"),
        (changed(STUCK), "sensor_stuck"),
        (changed(), "changed"),
        (refusing(2), "refused"),
        (refusing(400), "healthy"),
        (refusing(0.1) | {"idle_seconds": 60}, "all_refused"),
        (refusing(100) | {"idle_seconds": 160}, "all_refused silent"),
    ],
)
def test_all_that_holds_is_said_with_the_worst_first(differences, codes):
    assert " ".join(finding.code for finding in findings(**differences)) == codes


def test_a_finding_names_its_motor():
    [finding] = findings(**changed(DEAD, Suspect("wrist", "gain", 2.0)))
    assert (finding.title, finding.channel) == ("Motor failed: elbow", "elbow")


def test_a_robot_that_sends_only_bad_samples_is_not_said_to_send_none(server, name):
    assert create(server, name)["condition"]["findings"][0]["code"] == "waiting"
    with stream(server, name) as wire:
        wire.ask(learn_frames(1)[0] | {"action": [None]})
    worst, *others = server.http.get(f"/v1/models/{name}").json()["condition"]["findings"]
    assert worst["detail"].startswith("None was accepted yet: 1 refused")
    assert "waiting" not in [each["code"] for each in others]
    assert server.metric("oeelm_condition", model=name, code="all_refused") == 1
    assert server.metric("oeelm_condition_level", model=name) == 3


def test_the_time_of_the_last_sample_outlasts_a_restart(tmp_path):
    with Server(tmp_path / "data") as server:
        create(server, "arm")
        began = time.time()
        with stream(server, "arm") as wire:
            wire.ask(batch_frame(1, swing(10)))
        ended = time.time()
        server.kill()
        server.start()
        asked, model = time.time(), server.http.get("/v1/models/arm").json()
        assert began <= model["last_sample_time"] <= ended
        assert model["idle_seconds"] >= asked - ended
        assert server.metric("oeelm_last_sample_timestamp_seconds") == model["last_sample_time"]
