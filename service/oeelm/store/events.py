"""When the server noticed each of a model's events.

The times are kept beside the model's file and not in it, which keeps that file deterministic. A
replay makes the same events again, with the same ids, so they neither double nor lose their times.
"""

from dataclasses import replace

from oeelm.model import ServedModel
from oeelm_client.wire.events import Event


class EventTimes:
    """Events that an imported file came with have no time."""

    def __init__(self, model: ServedModel, times: dict[int, float]) -> None:
        self.times = dict(times)  # by id, in seconds since 1970
        self.last_id = model.last_event_id  # the events after it are new
        self._model = model

    def stamp(self, last_id: int, time: float) -> None:
        """Time the new events up to `last_id`, and forget those that the model has dropped."""
        times = self.times | dict.fromkeys(range(self.last_id + 1, last_id + 1), time)
        self.times = {e.id: times[e.id] for e in self._model.events() if e.id in times}
        self.last_id = min(last_id, self._model.last_event_id)

    def events(self, after: int) -> list[Event]:
        return [replace(e, time=self.times.get(e.id)) for e in self._model.events(after)]
