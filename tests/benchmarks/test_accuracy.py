import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from benchmarks.accuracy import ablation, logs, product, scoring
from benchmarks.accuracy.__main__ import main
from benchmarks.peers import new_peer
from benchmarks.peers.rls import Rls
from benchmarks.robots.log import Log
from oeelm import InputError


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A cart whose motor is reversed from row 800 to row 1,200, in three episodes."""
    rows, rng = np.arange(1500), np.random.default_rng(0)
    reversed_ = (rows >= 800) & (rows < 1200)
    action, state = rng.normal(size=(1500, 1)), np.zeros((1500, 2))
    for t in rows[:-1]:
        push = action[t, 0] * (-1 if reversed_[t] else 1)
        state[t + 1] = 0.9 * state[t] + [0.1 * state[t, 1], push] + rng.normal(0, 0.01, 2)
    path = tmp_path_factory.mktemp("logs") / "cart_damage.csv"
    Log(rows // 550, np.where(reversed_, "reversed", "healthy"), state, action).write_csv(path)
    return path.parent


@pytest.fixture(scope="module")
def log(folder):
    return logs.read_folder(folder)[0]


class Oracle:
    """Wrong by `offset` at every step."""

    def __init__(self, log, offset):
        self.log, self.offset, self.learned = log, offset, 0

    def learn(self, rows):
        assert rows.start == self.learned
        self.learned = rows.stop
        return self.log.next_state[rows] + self.offset[rows]

    def rollout(self, row, steps):
        assert row == self.learned
        assert self.log.age[row + steps - 1] == self.log.age[row] + steps - 1
        return self.log.next_state[row : row + steps]


def test_no_transition_crosses_an_episode(log):
    assert np.flatnonzero(log.age == 0).tolist() == [0, 549, 1098]
    assert log.body_changes() == [(799, False), (1198, True)]


def test_errors_are_scaled_by_the_change_and_recall_follows_a_return(log):
    offset = np.zeros_like(log.state)
    offset[:500] = 1e9
    offset[1198:1398] = (log.next_state - log.state)[500:][log.age[500:] >= 2].std(axis=0)
    figures = scoring.score(Oracle(log, offset), log)
    assert figures["rollout"] == figures["long_rollout"] == 0
    assert figures["recall"] == pytest.approx(1)
    assert figures["step"] == pytest.approx(200 / 993)


def test_reports_are_matched_with_the_changes_before_them():
    reported, as_return = np.zeros((2, 10_000), bool)
    reported[[50, 1009, 1200, 3019]] = as_return[3019] = True
    found = product.detection([(1000, False), (3000, True), (6000, True)], reported, as_return)
    assert found == {"delays": [10, 20, None], "return_delays": [20, None], "false_alarms": 2}


def test_rls_without_forgetting_is_ridge_regression():
    rng = np.random.default_rng(0)
    z, y = np.c_[rng.normal(size=(200, 3)), np.ones(200)], rng.normal(size=(200, 2))
    rls = Rls(4, 2, forgetting=1.0, features=8)
    rls.learn(z, y)
    f = np.c_[z, np.cos(z @ rls.projection)]
    ridge = np.linalg.solve(f.T @ f + np.diag(1 / rls.prior), f.T @ y)
    np.testing.assert_allclose(rls.weights, ridge.T, atol=1e-9)


@pytest.mark.parametrize(
    ("name", "settings"),
    [("linear RLS", {"forgetting": 0.99}), ("MLP with replay", {"rate": 1e-3, "replays": 4})],
)
def test_a_peer_learns_and_never_sees_the_outcome_that_it_predicts(log, name, settings):
    altered = log._replace(next_state=log.next_state.copy())
    altered.next_state[700:] += 5
    peer, misled = (new_peer(name, each, 2, **settings) for each in (log, altered))
    before = peer.learn(slice(0, 700))
    np.testing.assert_array_equal(before, misled.learn(slice(0, 700)))
    assert np.abs(before - log.next_state[:700])[600:].mean() < 0.1
    np.testing.assert_array_equal(peer.rollout(700, 10), misled.rollout(700, 10))
    asked = peer.rollout(700, 1)[0]
    np.testing.assert_allclose(asked, peer.learn(slice(700, 701))[0], atol=1e-6)
    np.testing.assert_allclose(asked, misled.learn(slice(700, 701))[0], atol=1e-6)


def test_a_log_as_a_spreadsheet_saves_it_reads_the_same(folder, log, tmp_path):
    text = (folder / "cart_damage.csv").read_text().replace(",", ", ") + ",,,,\n\n"
    (tmp_path / "cart_damage.csv").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert logs.read_folder(tmp_path)[0].digest() == log.digest()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("s.x;a.u\n1;2\n", r"s\.x;a\.u is '1;2' in data row 1"),
        ("x,a.u\n1,2\n", r"no column matches 's\.\*'"),
        ("s.x,a.u\n1,2\nnan,2\n", r"s\.x is 'nan' in data row 2"),
        ("s.x,a.u\n1,2\n3,4\n", "too few"),
        ("s.x,a.u\n" + "1,2\n" * 2000, "never changes"),
    ],
    ids=range(5),
)
def test_a_bad_log_is_named(tmp_path, text, message):
    (tmp_path / "bad.csv").write_text(text)
    with pytest.raises(InputError, match=rf"bad\.csv: .*{message}"):
        logs.read_folder(tmp_path)


def test_an_ablation_is_set_against_its_own_condition(log, capsys):
    def error(job):
        few, fixed = "features" in job.settings, job.settings.get("regime") == "fixed"
        return {"step": (3 if few else 1) * (2 if fixed else 1)}

    groups = ablation.jobs([log], [0], seeds=2)
    results = {key: [error(job) for job in jobs] for key, jobs in groups.items()}
    ablation.print_ablations("", results, [log], [0])
    table = capsys.readouterr().out
    assert "| 32 features | none | defaults | 3.000 " in table
    assert "| 32 features | `regime='fixed'` | 32 features | 2.000 " in table


def test_the_command_reports_and_redoes_only_oeelm(folder, tmp_path):
    app = typer.Typer()
    app.command()(main)
    options = [str(folder), "--learner", "oeelm", "--learner", "linear RLS", "--history", "0"]
    options += ["--peer-history", "0"]
    options += ["--seeds", "1", "--cache", str(tmp_path), "--plot", str(tmp_path / "curves.png")]

    first = CliRunner().invoke(app, options, catch_exceptions=False)
    written = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*.json")}
    second = CliRunner().invoke(app, [*options, "--redo"], catch_exceptions=False)

    assert first.stdout == second.stdout
    assert first.stdout.count("| cart_damage | 0 |") == 5
    assert sorted(path.stat().st_mtime_ns == then for path, then in written.items()) == [
        *[False] * 2,
        *[True] * 3,
    ]
    assert (tmp_path / "curves.png").stat().st_size > 1000
