"""Fields of messages as `rclpy` has them. Those of bags are tested with the bags."""

from array import array

from oeelm_client.signals.binding import Binding
from oeelm_client.signals.catalogue import Catalogue
from oeelm_client.signals.selection import Patterns, choose


def message(**fields):
    """Like `rclpy`'s, its class lists its fields."""
    listing = classmethod(lambda cls: dict.fromkeys(fields))
    return type("Message", (), {"get_fields_and_field_types": listing, **fields})()


def read(*messages):
    catalogue = Catalogue()
    for each in messages:
        catalogue.add("/t", each)
    binding = Binding(catalogue, choose(catalogue.columns(), Patterns(["*"])), by_header=False)
    return [{name: value for name, _, value in binding.samples("/t", m, 0)} for m in messages]


def test_bytes_flags_and_arrays_are_numbers_but_texts_and_images_are_not():
    one = message(
        level=b"\x02", on=[True], text="a", q=array("d", [5]), image=array("B", [0] * 999)
    )
    assert read(one) == [{"/t.level": 2, "/t.on[0]": 1, "/t.q[0]": 5}]


def test_a_trajectorys_points_are_not_taken_for_its_joints():
    points = [message(positions=array("d", [1, 2])), message(positions=array("d", [3, 4]))]
    (found,) = read(message(joint_names=["knee", "hip"], points=points))
    assert list(found.items()) == [
        ("/t.points[0].positions.hip", 2),
        ("/t.points[0].positions.knee", 1),
        ("/t.points[1].positions.hip", 4),
        ("/t.points[1].positions.knee", 3),
    ]


def test_messages_in_an_array_go_by_a_list_of_names_or_by_their_own():
    def poses(*names):
        return message(name=list(names), pose=[message(x=len(name)) for name in names])

    def motors(*names):
        return message(motors=[message(name=name, x=len(name)) for name in names])

    for make, field in ((poses, "pose"), (motors, "motors")):
        both = {f"/t.{field}.hip.x": 3, f"/t.{field}.knee.x": 4}
        found = read(make("hip"), make("knee", "hip"), make("hip", "knee"))
        assert found == [{f"/t.{field}.hip.x": 3}, both, both]
