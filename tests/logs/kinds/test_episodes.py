"""The ways in which a log says where its episodes end."""

import h5py
import numpy as np
import pytest
from scipy.io import savemat

from oeelm_client.core.errors import InputError
from tests.logs.kinds.clean import CLEAN, T, U, X, assert_clean, run_suggested
from tests.logs.writing import START, BagWriter, save_mat73

ROWS = np.arange(200)


def crossed(recording):
    """The rows of the clean table from which a transition starts."""
    steps = recording.steps
    assert steps.states[:, 0].tolist() == X.tolist()
    return set(steps.transitions().tolist())


@pytest.mark.parametrize("episode", [None, "flags"])
@pytest.mark.parametrize(
    "flags",
    [
        {"done": ROWS % 50 == 49},
        {"next.done": ROWS % 50 == 0},
        {"is_first": (ROWS % 50 == 0) * 1.0},
        {"terminals": ROWS == 49, "timeouts": (ROWS > 50) & (ROWS % 50 == 49)},
        {"terminated": ROWS < 0, "Truncated": (ROWS % 50 == 49).astype(int)},
    ],
    ids=lambda flags: "+".join(flags),
)
def test_flags_end_episodes(read, flags, episode):
    CLEAN.with_columns(**flags).write_csv("run.csv")
    recording = read("run.csv", state="*", time="t", episode=episode and ",".join(flags))
    assert (recording.channels.state, recording.steps.episodes()) == (["x"], 4)
    pairs = recording.steps.states[recording.steps.transitions()[:, None] + [0, 1], 0].tolist()
    assert not any([X[row], X[row + 1]] in pairs for row in (49, 99, 149))
    assert len(pairs) >= 192


@pytest.mark.parametrize(
    "columns",
    [{"timeout": 0.1 + ROWS % 3}, {"done": ROWS == 199}, {"timestep": 0.02 + U / 99}],
    ids=["no flag", "the last row", "no clock"],
)
def test_such_a_name_alone_ends_nothing(read, columns):
    CLEAN.with_columns(**columns).write_csv("run.csv")
    assert_clean(read("run.csv"))


def test_a_flag_that_repeats_the_episodes_costs_no_transition(read):
    CLEAN.with_columns(run=ROWS // 50, done=ROWS % 50 > 46).write_csv("run.csv")
    assert crossed(read("run.csv", episode="run")) == set(ROWS[ROWS % 50 != 49])


@pytest.mark.parametrize("clock", [{"t": T % 1}, {"t": 7, "step": ROWS % 50}], ids=str)
def test_a_clock_that_starts_again_does_so_without_being_chosen(read, clock):
    CLEAN.with_columns(**clock).write_csv("run.csv")
    assert crossed(read("run.csv")) == set(ROWS[ROWS % 50 != 49])


@pytest.mark.parametrize("kind", ["ros1", "sqlite3", "mcap"])
def test_two_runs_of_a_simulator_in_one_bag(read, folder, kind):
    bag = BagWriter(folder, kind)
    for row in ROWS:
        time = START + row % 100 * 20_000_000 + row // 100 * 3_000_000
        bag.command(time, U[row])
        bag.joints(time, ["hip"], [X[row]])
    bag.messages[41], bag.messages[43] = bag.messages[43], bag.messages[41]  # only out of order
    recording = read(bag.write(), state="*.hip", action="*.linear.x")
    assert (crossed(recording), recording.rate) == (set(ROWS) - {99, 199}, 50)
    assert recording.steps.actions[:, 0].tolist() == U.tolist()


def cells(items):
    array = np.empty(len(items), object)
    for place, item in enumerate(items):
        array[place] = item
    return array


@pytest.mark.parametrize("save", [savemat, save_mat73])
@pytest.mark.parametrize("cuts", [[70, 120], [50, 100, 150], range(20, 200, 20)], ids=len)
@pytest.mark.parametrize("form", ["structs", "matrices", "lying matrices"])
def test_trials_in_matlab_cells(read, save, cuts, form):
    trials = [
        {"x": np.c_[X, -X][rows], "u": U[rows], "mass": 1.5, "note": "dry"}
        for rows in np.split(ROWS, cuts)
    ]
    if form == "structs":
        save("run.mat", {"trials": cells(trials)})
    else:
        turn = np.transpose if "lying" in form else np.array
        save("run.mat", {"trials": {name: cells([turn(t[name]) for t in trials]) for name in "xu"}})
    recording = read("run.mat", state="trials.x", action="trials.u")
    assert recording.channels.state == ["trials.x[0]", "trials.x[1]"]
    assert crossed(recording) == set(ROWS) - {199, *(cut - 1 for cut in cuts)}
    assert recording.steps.actions[:, 0].tolist() == U.tolist()


@pytest.mark.parametrize("save", [savemat, save_mat73])
def test_a_struct_for_each_step_is_one_episode(read, save):
    gains = np.cos(np.arange(12))
    steps = [{"t": t, "x": x + gains, "u": u} for t, x, u in zip(T, X - 1, U, strict=True)]
    save("run.mat", {"log": cells(steps)})
    assert_clean(read("run.mat", state="log.x[0]", action="log.u", time="log.t"))


def test_d4rl(folder):
    with h5py.File("hopper.hdf5", "w") as file:
        file["observations"], file["next_observations"] = np.c_[X, X**2], np.c_[X, X]
        file["actions"], file["rewards"], file["infos/action_log_probs"] = np.c_[U], -X, -U
        file["terminals"], file["timeouts"] = ROWS == 60, ROWS == 130
        file["metadata/algorithm"], file["metadata/weights"] = "SAC", np.eye(3)
    report = run_suggested(folder, "hopper.hdf5")
    assert (report["state"], report["action"]) == (
        ["observations[0]", "observations[1]"],
        ["actions"],
    )
    assert (report["episodes"], report["transitions"]) == (3, 195)


def test_robomimic(read, folder):
    with h5py.File("lift.hdf5", "w") as file:
        for number, rows in enumerate(np.split(ROWS, [30, 100]), 9):
            demo = file.create_group(f"data/demo_{number}")
            demo["obs/joint_pos"], demo["next_obs/joint_pos"] = X[rows], -X[rows]
            demo["actions"], demo["dones"] = U[rows], rows > rows[-3]
            demo.create_dataset("obs/image", (len(rows), 4000, 4000, 3), "uint8", chunks=True)
        file["mask/train"] = [b"demo_9", b"demo_10"]
    recording = read("lift.hdf5", state="data.obs.*", action="data.actions")
    assert crossed(recording) == set(ROWS) - {29, 99, 199}
    assert "data.obs.image" in recording.notes[0]
    assert run_suggested(folder, "lift.hdf5")["state"] == ["data.obs.joint_pos"]


def test_aloha(read, folder):
    (folder / "set").mkdir()
    for number, rows in enumerate(np.split(ROWS, 2)):
        with h5py.File(f"set/episode_{number}.hdf5", "w") as file:
            file["observations/qpos"], file["action"] = np.c_[X, -X][rows], np.c_[U, U][rows]
            file["observations/images/top"] = np.zeros((100, 900), np.uint8)  # as JPEG
    assert crossed(read("set", state="observations.*", action="action")) == set(ROWS) - {99, 199}
    with pytest.raises(InputError, match=r"Not read: 'observations\.images\.top'"):
        read("set", state="observations.images.top", action="action")
