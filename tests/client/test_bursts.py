"""What `send` gathers into bursts is learned as if each sample had gone alone."""

from numpy.testing import assert_array_equal

from oeelm import ForwardModel
from tests.client.clients import SPEC, rows_of, swings
from tests.serving import Server, wait_until


def frames(server, name, operation):
    count = "oeelm_request_duration_seconds_count"
    return server.metric(count, model=name, operation=operation) or 0


def test_bursts_keep_the_order_the_sources_and_the_episodes(connect, server, name):
    local, rows = ForwardModel(**SPEC), rows_of(swings(400))
    with connect(server.url) as client:
        arm = client.model(name, **SPEC)
        for step, row in enumerate(rows):
            options = {"source": [None, 7, "b"][step // 9 % 3], "first": step % 31 == 0 or None}
            arm.send(*row, **options)
            predicted = local.learn(*row, **options)
            if step == 200:  # which does not overtake the burst, nor join it
                assert_array_equal(arm.learn(*row), local.learn(*row))
        past = ([], [])
        assert_array_equal(
            arm.predict(predicted, [1], past=past), local.predict(predicted, [1], past=past)
        )
        assert arm.status() == local.status()
    assert frames(server, name, "learn") == 1
    assert frames(server, name, "learn_many") < len(rows) / 2


def test_a_lone_sample_leaves_by_itself(connect, server, name):
    with connect(server.url) as client:
        arm = client.model(name, **SPEC)
        for count, row in enumerate(rows_of(swings(3)), 1):
            arm.send(*row)
            wait_until(lambda: (arm.samples, arm.pending) == (count, 0))  # noqa: B023


def test_a_burst_stays_within_the_servers_limits(connect, tmp_path):
    limits = {"max_frame_bytes": 1500, "max_batch": 7}
    with Server(tmp_path / "data", **limits) as server, connect(server.url) as client:
        arm = client.model("arm", **SPEC)
        for step, row in enumerate(rows_of(swings(200))):
            arm.send(*row, source="\N{ROBOT FACE}" * 128 if step > 103 else None)
        arm.flush()
        assert arm.samples == 200
