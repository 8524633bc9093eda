"""The model as the store and the server use it. None of this is public."""

from oeelm.model.forward import ForwardModel


class ServedModel(ForwardModel):
    """A `ForwardModel` whose verbs also come in steps, so that a journal can stand between."""
