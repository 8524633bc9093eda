import pytest

from oeelm_client.core.errors import InputError
from oeelm_client.signals.selection import Columns, Patterns, choose, may_be_in

NAMES = ["time", "q[0]", "q[1]", "q0", "W (IMU)", "x, y", "Vx", "vX", "tau"]
COLUMNS = Columns(NAMES, aliases=["alias"])


@pytest.mark.parametrize(
    ("wanted", "chosen"),
    [
        (["q[0]"], ["q[0]"]),
        (["q[*]"], ["q[0]", "q[1]"]),
        (["q"], ["q[0]", "q[1]"]),
        (["q?"], ["q0"]),
        (["W (IMU), q0", "q*"], ["W (IMU)", "q0", "q[0]", "q[1]"]),
        (["x, y"], ["x, y"]),
        (["w (imu)", "Q?", "vX"], ["W (IMU)", "q0", "vX"]),
        (["al*"], ["alias"]),
        (["*"], NAMES[1:-1]),
    ],
)
def test_columns_by_name_list_or_pattern(wanted, chosen):
    assert choose(COLUMNS, Patterns(wanted, ["tau"]), ["time"]).state == chosen


@pytest.mark.parametrize(
    ("patterns", "message"),
    [
        (Patterns(["w (mu)"]), r"--state: no column matches 'w \(mu\)'. The closest: 'W \(IMU"),
        (Patterns(["vx"]), "The closest: 'Vx', 'vX'"),
        (Patterns(["zzz"]), "There are: 'time', "),
        (Patterns(["tau"], ["tau"]), "both --state and --action"),
        (Patterns(["q0"], angles=["tau"]), "--angles: no state channel"),
        (Patterns(["q*"], quaternions=["q*"]), "four channels"),
        (Patterns(["q*", "tau"], quaternions=["*"]), "the scalar first"),
    ],
)
def test_a_wrong_choice_is_explained(patterns, message):
    with pytest.raises(InputError, match=message):
        choose(COLUMNS, patterns)


def test_a_pose_brings_its_quaternion_and_a_context_its_action():
    columns = Columns(["p.x", "p.y", "p.z", "r.x", "r.y", "r.z", "r.w", "u", "volts"])
    patterns = Patterns(
        ["*"], ["u"], context=["volts"], pose_position=["p"], pose_orientation=["r"]
    )
    assert choose(columns, patterns).settings() == {
        "state": columns.listed[:7],
        "action": ["u", "volts"],
        "angles": [],
        "quaternions": [["r.w", "r.x", "r.y", "r.z"]],
        "context": ["volts"],
        "pose": {"position": ["p.x", "p.y", "p.z"], "orientation": ["r.w", "r.x", "r.y", "r.z"]},
    }


@pytest.mark.parametrize(
    ("item", "topics"),
    [
        ("/cmd.data[*]", ["/cmd"]),
        ("/CMD", ["/cmd"]),
        ("/cmd*", ["/cmd", "/cmd_vel"]),
        ("*.elbow", ["/cmd", "/cmd_vel", "/odom"]),
    ],
)
def test_the_topics_that_a_pattern_may_concern(item, topics):
    assert [each for each in ("/cmd", "/cmd_vel", "/odom") if may_be_in(item, each)] == topics
