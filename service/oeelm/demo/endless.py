"""The arm as a permanent guest of a server, for the live page or a dashboard to show."""

from contextlib import suppress

from oeelm.demo.pace import paced
from oeelm.demo.robot import DT, SETTINGS, Arm
from oeelm_client import Client, OeelmError, RemoteModel, StreamEndedError

PHASE = 2000  # samples between a failure and a repair, and between a repair and a failure
_EVENTS_EVERY = 250  # samples


def stream(client: Client, name: str, speed: float) -> None:
    """Runs until it is interrupted. A model that is deleted or replaced is attached to anew."""
    arm, (model, seen) = Arm(), _attach(client, name)
    print(f"Streaming to the model {name!r}. Ctrl-C stops it.", flush=True)
    print(f"The elbow motor fails or is repaired every {PHASE * DT / speed:.3g} s.", flush=True)
    for step in paced(DT / speed):
        if step and step % PHASE == 0:
            arm.failed = not arm.failed
            event = "the elbow motor fails" if arm.failed else "the elbow motor is repaired"
            print(f"Sample {step}: {event} ({model.dropped} dropped so far)", flush=True)
        try:
            model.send(*arm.step())
        except StreamEndedError as error:
            print(f"Attaching again: {error}", flush=True)
            model, seen = _attach(client, name)
        if step % _EVENTS_EVERY == 0:
            with suppress(OeelmError):  # the arm goes on while the server is away
                for diagnosed in model.events(after=seen):
                    print(f"  The model says: {diagnosed.title} ({diagnosed.summary})", flush=True)
                    seen = diagnosed.id


def _attach(client: Client, name: str) -> tuple[RemoteModel, int]:
    """The model, and the id of the latest event that it has already."""
    model = client.model(name, **SETTINGS)
    return model, max((event.id for event in model.events()), default=0)
