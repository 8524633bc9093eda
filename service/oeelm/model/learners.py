"""The learner that a spec asks for."""

import numpy as np

from oeelm.kernels.simd import BLOCK
from oeelm.learners.base import Frozen, Learner
from oeelm.learners.classic import ScaledClassicLearner
from oeelm.learners.default import DefaultLearner, Sizes, Tuning
from oeelm.learners.default.units.lags import used_count
from oeelm.learners.inputs import Inputs
from oeelm.learners.packed import Selection
from oeelm.model.spec import ModelSpec
from oeelm_client.core.encoding import Encoding
from oeelm_client.wire.results import Feature


def new_learner(spec: ModelSpec, encoding: Encoding) -> Learner:
    shared = spec.regime, spec.archive, spec.seed
    if spec.learner == "classic":
        return ScaledClassicLearner(encoding.inputs, encoding.outputs, spec.features, *shared)
    return DefaultLearner(
        inputs_of(spec, encoding), encoding.outputs, _sizes(spec), *shared, Tuning()
    )


def learner_memory(spec: ModelSpec, encoding: Encoding) -> int:
    if spec.learner == "classic":
        return ScaledClassicLearner.memory(encoding.inputs, encoding.outputs, spec.features)
    return DefaultLearner.memory(inputs_of(spec, encoding), encoding.outputs, _sizes(spec))


def _sizes(spec: ModelSpec) -> Sizes:
    return Sizes(spec.ramps, spec.features, spec.rehearsals, spec.memory)


def network_memory(spec: ModelSpec, encoding: Encoding) -> int:
    """About how many bytes `Frozen.packed` takes."""
    used = used_count(inputs_of(spec, encoding), encoding.outputs)
    seen = encoding.present + spec.ramps if spec.ramps else used
    readouts = 2 * encoding.outputs * (spec.units + used + BLOCK)
    return 4 * (used * (spec.ramps + 12) + seen * (spec.features + BLOCK) + readouts)


def inputs_of(spec: ModelSpec, encoding: Encoding) -> Inputs:
    plain, angles = encoding.shown_plain, len(encoding.shown_angles)
    terms = [(j, k, -1, 1) for j, k in enumerate(np.searchsorted(encoding.plain, plain))]
    for angle in range(angles):
        sine, k = len(plain) + angle, len(encoding.plain) + angle
        terms += [(sine, k, sine + angles, 1), (sine + angles, k, sine, -1)]
    at = len(plain) + 2 * angles
    for (_, turn), (_, shown) in zip(encoding.turns, encoding.matrices(), strict=True):
        # A small turn `d` adds the cross product `row x d` to each row of a rotation matrix.
        for _ in range(shown.start, shown.stop, 3):
            for i, j, k in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
                terms += [(at + i, turn.start + k, at + j, 1), (at + i, turn.start + j, at + k, -1)]
            at += 3
    channels = encoding.channels
    displacement = np.array(terms, np.int64).reshape(-1, 4)
    context = tuple(a for a in range(encoding.actions) if a not in channels.motor_index)
    places = spec.lags * channels.auto_history
    return Inputs(encoding.action_inputs, channels.history, places, displacement, context)


def _input_names(selection: Selection, encoding: Encoding) -> list[str | None]:
    """Of the inputs in use; `None` for a lag's place that is free."""
    names: list[str | None] = [*encoding.input_names()[: selection.direct]]
    singles = encoding.input_names()[selection.direct :]
    for first, count in zip(selection.first.tolist(), selection.terms.tolist(), strict=True):
        oldest = first // selection.stride + count
        span = f"{singles[first].rpartition(']')[0]}..-{oldest}]"
        names.append(None if count == 0 else singles[first] if count == 1 else span)
    return names


def named_features(learner: Frozen, encoding: Encoding) -> list[Feature]:
    names = _input_names(learner.selection(), encoding)
    rows = zip(*(column.tolist() for column in learner.population()), strict=True)
    return [
        Feature(
            id=number,
            parent=None if parent < 0 else parent,
            age=age,
            utility=utility,
            archived=archived,
            weights={name: weight for name, weight in zip(names, weights, strict=True) if name},
            bias=bias,
        )
        for number, parent, age, utility, archived, weights, bias in rows
    ]
