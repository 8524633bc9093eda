import json
import os
import pickle
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_array_equal

from oeelm import ForwardModel, InputError
from oeelm.model import ServedModel, Snapshot
from oeelm_client.core import files
from oeelm_client.predictor.frozen import Predictor
from tests.model.systems import SATELLITE, satellite


@pytest.fixture(scope="module")
def model():
    model = ServedModel(**SATELLITE, history=2, features=8, rehearsals=0)
    model.learn_many(*satellite(300))
    return model


def refusal(tmp_path, data):
    path = tmp_path / "arm.safetensors"
    path.write_bytes(data)
    with pytest.raises(InputError, match=r"arm\.safetensors") as caught:
        ForwardModel.load(path)
    return f"{caught.value.code}: {caught.value}"


def test_a_predictor_can_be_pickled_for_a_planners_workers(model):
    predictor, stream = model.predictor(), satellite(3)
    copy, query = pickle.loads(pickle.dumps(predictor)), (stream.states[0], stream.actions)
    assert_array_equal(
        copy.rollout(*query, past=([], [])), predictor.rollout(*query, past=([], []))
    )


def test_a_loaded_model_goes_on_bit_for_bit(local_model, tmp_path):
    model, stream = local_model(**SATELLITE, history=2, dt=0.01), satellite(1500)
    sources = [f"ü{t // 3 % 4}" for t in range(1500)]
    model.learn_many(*stream.rows(slice(700)), sources[:700])
    model.forget_source("ü0")
    model.end_episode("ü2")
    model.save(tmp_path / "model")
    loaded = ForwardModel.load(str(tmp_path / "model"))
    assert (loaded.spec, loaded.status()) == (model.spec, model.status())
    rest = *stream.rows(slice(700, None)), sources[700:]
    assert_array_equal(loaded.learn_many(*rest), model.learn_many(*rest))
    assert loaded.to_bytes() == model.to_bytes()


def test_a_pause_is_saved(model):
    paused = model.copy()
    paused.learning = False
    assert not ForwardModel.from_bytes(paused.to_bytes()).learning


def test_a_snapshot_does_not_follow_its_model(model):
    twin = model.copy()
    snapshot = twin._snapshot()
    twin.learn_many(*satellite(20), sources="other")
    assert snapshot.to_bytes() == model.to_bytes()


def test_a_failed_save_keeps_the_old_file(model, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "model"
    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space left.*model"):
        model.save(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_a_truncated_file_is_refused(model, tmp_path):
    data = model.to_bytes()
    for length in (9, 100, len(data) // 2, len(data) - 1):
        assert "truncated" in refusal(tmp_path, data[:length])


def test_no_flipped_bit_goes_unnoticed(model):
    data, rng = model.to_bytes(), np.random.default_rng(0)
    header = 8 + int.from_bytes(data[:8], "little")
    for place in [*rng.integers(header, size=600), *rng.integers(header, len(data), size=100)]:
        damaged = bytearray(data)
        damaged[place] ^= 1 << rng.integers(8)
        with pytest.raises(InputError, match="model file"):
            Snapshot.from_bytes(bytes(damaged))


def test_a_foreign_file_is_refused(model, tmp_path):
    weights = {"w": np.zeros(3)}
    for data, words in [
        (b"", "no safetensors header"),
        (b"time,q,dq\n0,1,2\n", "no safetensors header"),
        (safetensors.numpy.save(weights), "another program wrote it"),
        (safetensors.numpy.save(weights, {"format": "pt"}), "another program wrote it"),
        (safetensors.numpy.save(weights, {"oeelm": "[1"}), "corrupt"),
        (model.predictor().to_bytes(), "its kind is 'predictor'"),
    ]:
        message = refusal(tmp_path, data)
        assert message.startswith("bad_file") and words in message


def test_a_newer_file_is_refused_whatever_else_it_holds(tmp_path):
    label = json.dumps({"kind": "model", "format": 99, "checksum": "sha256:...", "novelty": 1})
    message = refusal(tmp_path, safetensors.numpy.save({}, {"oeelm": label}))
    assert message.startswith("newer_format") and "format 99" in message


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("sources.depth", lambda a: a + 1, "more past steps"),
        ("sources.missing", lambda a: a - 1, "count of missing values"),
        ("sources.states", lambda a: a * 0, "quaternion"),
        ("sources.travel", lambda a: a * np.nan, "not finite"),
        ("statistics.recent.count", lambda a: -a, "out of range"),
        ("statistics.recent.count", lambda a: a[1:], r"expected float64[10, 8]"),
        ("counters.samples", lambda a: -a, "out of range"),
        ("counters.samples", lambda a: a * 1.0, "expected int64"),
    ],
)
def test_arrays_that_make_no_sense_are_refused(model, tmp_path, name, change, words):
    snapshot = model._snapshot()
    snapshot.arrays[name] = change(snapshot.arrays[name])
    message = refusal(tmp_path, snapshot.to_bytes())
    assert "inconsistent" in message and words in message


def test_contents_that_do_not_fit_the_arrays_are_refused(model, tmp_path):
    good = model._snapshot()
    for change, words in [
        ({"spec": replace(good.spec, features=9)}, "the array '"),
        ({"spec": replace(good.spec, history=-1)}, "history is -1"),
        ({"spec": replace(good.spec, features=100_000)}, "far less than"),
        ({"sources": ["a", "a"]}, "sources are repeated"),
        ({"sources": [1]}, "Expected `str`"),
        ({"arrays": good.arrays | {"extra": np.zeros(1)}}, "'extra' is unknown"),
    ]:
        message = refusal(tmp_path, replace(good, **change).to_bytes())
        assert "inconsistent" in message and words in message


def test_the_learner_checks_its_own_arrays(model, tmp_path):
    snapshot = model._snapshot()
    for name, array in snapshot.arrays.items():
        if name.startswith("learner.") and array.dtype.kind == "i":
            array.fill(-100)
    assert "inconsistent" in refusal(tmp_path, snapshot.to_bytes())


def test_a_predictor_file_gives_the_same_answers(model):
    predictor, stream = model.predictor(), satellite(10)
    loaded = Predictor.from_bytes(predictor.to_bytes())
    query = stream.states[0], stream.actions
    assert_array_equal(*(each.rollout(*query, past=([], [])) for each in (loaded, predictor)))
    assert loaded.samples == 300
    with pytest.raises(InputError, match="a predictor remembers no steps; give past="):
        loaded.predict(*query)


def test_a_bad_predictor_file_is_refused(model):
    data = model.predictor().to_bytes()
    contents, arrays, _ = files.unpack("predictor", 3, dict, data)
    for bad, words in [
        (data[:-1], "truncated"),
        (model.to_bytes(), "its kind is 'model'"),
        (files.pack("predictor", 4, contents, arrays), "newer"),
        (files.pack("predictor", 1, contents | {"history": 1}, arrays), "inconsistent"),
        (files.pack("predictor", 1, contents | {"angles": ["no"]}, arrays), "inconsistent"),
    ]:
        with pytest.raises(InputError, match=words):
            Predictor.from_bytes(bad)


def edits(arrays):
    """Each array of floats in turn, with finite numbers that no model would have made."""
    for name, array in arrays.items():
        if array.dtype.kind == "f" and array.size:
            largest = float(np.finfo(array.dtype).max)
            signs = np.resize([1, -1], array.shape)
            for value in (largest, largest**0.25 * signs, -1):
                edited = np.broadcast_to(value, array.shape).astype(array.dtype)
                yield f"{name} = {edited.flat[0]:g}", arrays | {name: edited}


def test_a_model_file_with_edited_floats_is_refused_or_stays_finite(local_model):
    model, stream = local_model(**SATELLITE, history=1, features=8), satellite(400)
    model.learn_many(*stream.rows(slice(300)))
    good, rest, harmful = Snapshot.from_bytes(model.to_bytes()), stream.rows(slice(300, None)), []
    for edit, arrays in edits(good.arrays):
        try:
            loaded = ForwardModel.from_bytes(replace(good, arrays=arrays).to_bytes())
        except InputError as refusal:
            assert refusal.code == "bad_file"
            continue
        answers = [loaded.learn_many(*rest), loaded.rollout(rest.next_states[-1], rest.actions[:3])]
        answers += loaded.predict(rest.states, rest.actions, past=([], []), return_std=True)
        answers.append([*loaded.status().error.values(), loaded.status().skill])
        if not all(np.isfinite(answer).all() for answer in answers):
            harmful.append(edit)
    assert harmful == []


@pytest.mark.filterwarnings("error")
def test_a_predictor_file_with_edited_floats_is_refused_or_stays_finite(model):
    contents, good, version = files.unpack("predictor", 3, dict, model.predictor().to_bytes())
    stream = satellite(5)
    for edit, arrays in edits(good):
        try:
            loaded = Predictor.from_bytes(files.pack("predictor", version, contents, arrays))
        except InputError as refusal:
            assert refusal.code == "bad_file"
            continue
        query = stream.states[0], stream.actions
        answers = (
            loaded.rollout(*query, past=([], [])),
            *loaded.linearize(*query, past=([], []))[:3],
        )
        assert all(np.isfinite(answer).all() for answer in answers), edit
