import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from tests.server.wire import batch_frame, create, fed, learn_frames, stream, swing


def test_metrics_follow_the_model_and_go_with_it(server, name):
    def metric(short, **labels):
        return server.metric(f"oeelm_{short}", model=name, **labels)

    began = time.time()
    create(server, name)
    assert metric("samples_refused_total", reason="not_finite") == 0
    with stream(server, name) as wire:
        wire.ask(batch_frame(1, swing(600)))
        wire.ask(batch_frame(1, swing(5)))
        wire.ask(learn_frames(1)[0] | {"seq": 2, "action": [None]})
        wire.ask(batch_frame(3, swing(4)) | {"actions": []})
        assert metric("streams") == 1
    status = server.http.get(f"/v1/models/{name}").json()
    assert metric("samples_learned_total") == metric("update_duration_seconds_count") == 600
    assert metric("samples_duplicate_total") == 5
    assert metric("samples_refused_total", reason="not_finite") == 1
    assert metric("samples_refused_total", reason="wrong_length") == 4
    assert metric("request_duration_seconds_count", operation="learn_many") == 2
    assert metric("error", channel="dq") == status["error"]["dq"] > 0
    assert metric("normalised_error") == status["normalised_error"]
    assert (metric("moving"), metric("storage_failing")) == (1, 0)
    assert metric("skill") > 0.5
    assert began <= metric("last_sample_timestamp_seconds") <= time.time()
    server.http.delete(f"/v1/models/{name}")
    assert name not in server.http.get("/metrics").text


def test_a_channels_name_stays_a_label(server, name):
    odd = 'a"} 1\nb\\{é'
    create(server, name, state=[odd])
    assert server.metric("oeelm_error", model=name, channel=odd) == 0


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")
def test_promtool_passes_the_metrics(server, name):
    fed(server, name, 10)
    create(server, other := f"{name}.2")
    text = server.http.get("/metrics").content
    server.http.delete(f"/v1/models/{other}")
    check = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True)
    assert check.returncode == 0, check.stderr + check.stdout


def test_the_docs_list_exactly_the_metrics_served(server, name):
    create(server, name)
    served = set(re.findall(r"^# TYPE (oeelm_\w+)", server.http.get("/metrics").text, re.M))
    page = (Path(__file__).parents[2] / "docs/reference/metrics.md").read_text()
    assert set(re.findall(r"^\| `(oeelm_\w+)`", page, re.M)) == served
