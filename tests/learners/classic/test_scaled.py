import numpy as np
import pytest

from oeelm.kernels.handle import named_arrays
from oeelm.learners.classic import ScaledClassicLearner


def samples(count, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(count, 3))
    y = np.c_[np.abs(x[:, 0]) + x[:, 1], 100 * np.sin(x[:, 2])]
    return x, y + rng.normal(size=y.shape) * [0.1, 10]


def new(features=64, regime="evolution", archive=True):
    return ScaledClassicLearner(3, 2, features, regime, archive, seed=0)


def learn(learner, x, y):
    predicted, glitch = np.empty_like(y), np.empty(len(y), bool)
    learner.learn(x, y, predicted, glitch)
    return predicted, glitch


@pytest.fixture(scope="module")
def trained():
    learner = new()
    learn(learner, *samples(30_000))
    return learner


def test_it_learns_each_output_and_its_network_is_the_same(trained):
    x, y = samples(2000, seed=1)
    predicted = trained.predict(x)
    assert (((predicted - y) ** 2).mean(axis=0) < 0.35 * y.var(axis=0)).all()
    np.testing.assert_allclose(trained.network().predict(x), predicted, atol=1e-9)


def test_units_and_offsets_do_not_matter():
    x, y = samples(3000)
    plain, _ = learn(new(regime="fixed"), x, y)
    moved, _ = learn(new(regime="fixed"), 1000 * x + 1e6, y / 1000 + 5)
    np.testing.assert_allclose((moved[1:] - 5) * 1000, plain[1:], atol=1e-6)


def test_std_covers_nine_tenths_and_grows_away_from_the_data(trained):
    learner, (x, y), covered = new(), samples(4000), []
    for row in np.arange(len(x))[:, None]:
        std = learner.std(x[row])
        covered.append(np.abs(learn(learner, x[row], y[row])[0] - y[row]) <= 1.645 * std)
    assert np.mean(covered[500:], axis=0)[0] == pytest.approx([0.9, 0.9], abs=0.02)
    near, far = trained.std(np.array([[0.0, 0, 0], [10, 0, 0]]))
    assert (far > 3 * near).all()


@pytest.mark.parametrize("value", [np.nan, np.inf, -1e308])
def test_any_query_has_a_finite_answer(trained, value):
    x = np.full((1, 3), value)
    for learner in (trained, new()):
        assert np.isfinite([learner.predict(x), learner.std(x)]).all()


def test_a_glitch_is_counted_and_not_learned():
    x, y = samples(2000)
    clean, _ = learn(new(), x, y)
    learner = new()
    predicted, glitch = learn(learner, np.insert(x, 999, 1e154, 0), np.insert(y, 999, 0, 0))
    assert np.flatnonzero(glitch).tolist() == [999]
    assert learner.counts().glitches == 1
    np.testing.assert_array_equal(predicted[~glitch], clean)


def test_a_parked_robot_that_moves_does_not_overshoot():
    learner, (x, y) = new(features=2048), samples(3000)
    learn(learner, np.zeros((5000, 3)), np.zeros((5000, 2)))
    learn(learner, x, y)
    assert np.abs(learner.export()["readout.weights"]).max() < 10


def test_the_archive_is_bounded_and_lets_features_go():
    learner, (x, y) = new(features=8), samples(100_000)
    ever = set()
    for _ in range(15):
        before = learner.counts().replaced
        learn(learner, x, y)
        features = learner.population()
        ever |= set(features.id[features.archived])
        assert learner.counts().archived == features.archived.sum() <= 4
    assert len(ever) > learner.counts().archived == 4
    assert learner.counts().replaced - before > 3000


def test_its_arrays_are_its_whole_state():
    first, second = new(), new()
    learn(first, *samples(20_000))
    second.restore(first.export(), 2)
    x, y = samples(2000, seed=1)
    np.testing.assert_array_equal(learn(first, x, y)[0], learn(second, x, y)[0])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("features.archived", True),
        ("inputs.running.samples", 7),
        ("features.utility", -1e308),
        ("readout.weights", 1e308),
        ("outputs.running.low", 1),
    ],
)
def test_an_impossible_state_is_refused(name, value):
    arrays = new().export()
    arrays[name][...] = value
    with pytest.raises(ValueError, match=r"archive|samples|out of range|above its greatest"):
        new().restore(arrays, 2)


def test_memory_is_a_close_bound():
    learner = ScaledClassicLearner(69, 17, 1000, "evolution", True, 0)
    used = sum(array.nbytes for _, array in named_arrays(learner._state))
    assert used <= ScaledClassicLearner.memory(69, 17, 1000) <= 1.5 * used
