"""Files of every released format must open, and mean what they meant.

`python -m tests.model.test_formats` writes the files of the current format, once, at its release.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from oeelm import ForwardModel
from oeelm.model.snapshot import FORMAT
from oeelm_client.predictor import Predictor
from tests.model.systems import SATELLITE, satellite

FOLDER = Path(__file__).parent / "formats"
LEARNERS = ["default", "classic"]


@pytest.mark.parametrize("version", [1])
@pytest.mark.parametrize("learner", LEARNERS)
def test_opens_and_predicts_as_it_did(learner, version):
    stem = FOLDER / f"{version}-{learner}"
    then = json.loads(stem.with_suffix(".json").read_text())
    model = ForwardModel.load(stem.with_suffix(".model.safetensors"))
    predictor = Predictor.from_bytes(stem.with_suffix(".predictor.safetensors").read_bytes())
    query = then["state"], then["actions"]
    assert_allclose(model.rollout(*query), then["path"], atol=1e-4)
    assert_allclose(predictor.rollout(*query, past=then["past"]), then["path"], atol=1e-4)

    model.learn(then["state"], then["actions"][0], then["path"][0], source="tumbler")
    assert (model.status().samples, model.status().episodes) == (601, 1)
    assert np.isfinite(model.learn_many(*satellite(300))).all()


def write(learner):
    stem, stream = FOLDER / f"{FORMAT}-{learner}", satellite(600)
    model = ForwardModel(**SATELLITE, history=1, features=8, learner=learner, dt=0.1)
    model.learn_many(*stream, sources="tumbler")
    model.save(stem.with_suffix(".model.safetensors"))
    stem.with_suffix(".predictor.safetensors").write_bytes(model.predictor().to_bytes())
    state, actions = stream.next_states[-1], stream.actions[:3]
    then = {"state": state, "actions": actions, "path": model.rollout(state, actions)}
    then["past"] = stream.states[-1:], stream.actions[-1:]
    stem.with_suffix(".json").write_text(json.dumps(then, default=np.ndarray.tolist) + "\n")


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name in LEARNERS:
        write(name)
