from oeelm_client import Client, physics
from oeelm_client.physics import listing
from oeelm_client.ros import cli, uplink
from oeelm_client.ros.bridge import Bridge, BridgeOptions
from tests.physics.robots import function
from tests.ros.test_bridge import HIP, KNEE, Robot
from tests.serving import wait_until


def test_the_bridge_makes_a_model_with_a_physics_in_the_order_given(server, name, tmp_path):
    physics.save(function(lambda s, a: [s + a], 2, 1), file := tmp_path / "leg.physics")
    given = cli.parser().parse_args(["--model", name, "--physics", str(file)])
    options = BridgeOptions(state=[KNEE, HIP], action=["/cmd.data"])
    with Client(server.url) as client, uplink.Uplink(client, name) as link:
        wait_until(lambda: link.spec is not None)
        robot = Robot(Bridge(options, {"features": 8, "physics": given.physics}, link))
        robot.run(150)
        assert robot.settle().samples == 149
        assert link.model.spec["state"] == [KNEE, HIP]
        assert link.model.spec["physics"] == listing.summary(file.read_text())
