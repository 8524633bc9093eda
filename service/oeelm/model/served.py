"""The model as the store and the server use it. None of this is public."""

from oeelm.model.forward import ForwardModel
from oeelm.model.queries import FrozenModel


class ServedModel(ForwardModel):
    """A `ForwardModel` whose verbs also come in steps, so that a journal can stand between."""

    def freeze(self, std: bool = False) -> FrozenModel:
        """A small copy that answers queries. Only with `std` can it give `return_std`."""
        with self._writing:
            return FrozenModel(self._engine.knowledge.freeze(self._engine.learner.freeze(std)))
