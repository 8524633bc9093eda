"""A model's whole state apart from the model, and the file that holds it."""

from dataclasses import dataclass
from typing import Any, Self

import msgspec

from oeelm.health.storage import SavedHealth
from oeelm.model.events import SavedEvents
from oeelm.model.spec import ModelSpec
from oeelm_client.core import files
from oeelm_client.core.errors import InputError

FORMAT = 3
_BEFORE_FORMAT_3 = {"ramps": 0, "lags": 3, "memory": 8192}  # sizes that were not yet settings


class _Contents(msgspec.Struct):
    spec: dict[str, Any]
    learning: bool
    sources: list[str]
    events: SavedEvents = SavedEvents()
    health: SavedHealth | None = None


@dataclass(frozen=True)
class Snapshot:
    """It shares nothing with a model, so another thread may encode it while the model learns."""

    spec: ModelSpec
    learning: bool
    sources: list[str]  # the longest silent first
    arrays: files.Arrays
    events: SavedEvents
    health: SavedHealth | None  # `None` for the classic learner, and before format 3
    format: int = FORMAT  # that of `arrays`, which `saving.restore` migrates

    def to_bytes(self) -> bytes:
        """The model file. The same state gives the same bytes."""
        return b"".join(self.to_parts())

    def to_parts(self) -> files.Parts:
        """The same in parts, which spares a copy."""
        settings = self.spec.as_dict()
        contents = _Contents(settings, self.learning, self.sources, self.events, self.health)
        return files.pack_in_parts("model", self.format, contents, self.arrays)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Read a model file, in about as much memory again as `data` takes.

        Raises `InputError` with the code `bad_file` or `newer_format`. Whether the arrays fit
        the spec is checked by `saving.restore`, which allocates what the spec asks for.
        """
        contents, arrays, version = files.unpack("model", FORMAT, _Contents, data)
        try:
            spec = ModelSpec.parse(_BEFORE_FORMAT_3 | contents.spec)
        except InputError as error:
            raise files.inconsistent("model", error) from None
        kept = contents.events, contents.health
        return cls(spec, contents.learning, contents.sources, arrays, *kept, version)
