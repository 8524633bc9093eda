"""The learner that a spec asks for."""

from oeelm.learners.base import Frozen, Learner
from oeelm.learners.classic import ScaledClassicLearner
from oeelm.learners.default import DefaultLearner
from oeelm.model.spec import ModelSpec
from oeelm_client.encoding import Encoding
from oeelm_client.results import Feature


def new_learner(spec: ModelSpec, encoding: Encoding) -> Learner:
    shared = encoding.inputs, encoding.outputs, spec.features, spec.regime, spec.archive, spec.seed
    if spec.learner == "classic":
        return ScaledClassicLearner(*shared)
    return DefaultLearner(*shared, spec.rehearsals, encoding.action_inputs)


def learner_memory(spec: ModelSpec, encoding: Encoding) -> int:
    size = encoding.inputs, encoding.outputs, spec.features
    if spec.learner == "classic":
        return ScaledClassicLearner.memory(*size)
    return DefaultLearner.memory(*size, spec.rehearsals)


def named_features(learner: Frozen, encoding: Encoding) -> list[Feature]:
    names = encoding.input_names()
    rows = zip(*(column.tolist() for column in learner.population()), strict=True)
    return [
        Feature(
            id=number,
            parent=None if parent < 0 else parent,
            age=age,
            utility=utility,
            archived=archived,
            weights=dict(zip(names, weights, strict=True)),
            bias=bias,
        )
        for number, parent, age, utility, archived, weights, bias in rows
    ]
