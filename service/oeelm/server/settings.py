"""The server's settings. Each is also the variable `OEELM_` + its name."""

import ipaddress
from pathlib import Path
from typing import Any, Self

from pydantic import Field, FilePath, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from oeelm_client.core.errors import InputError, LimitError

MIB = 2**20


def _limit(default: int, meaning: str) -> Any:
    return Field(default, ge=1, description=meaning)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="OEELM_", env_ignore_empty=True)

    host: str = Field("127.0.0.1", description="The address to listen on")
    port: int = Field(8000, ge=0, le=65535, description="The port; 0 takes a free one")
    data_dir: Path = Field(Path("oeelm-data"), description="The data folder")
    checkpoint_samples: int = _limit(10_000, "Samples between a model's checkpoints")
    database_url: SecretStr | None = Field(None, description="A fleet's, in the folder's place")
    release_seconds: float = Field(60, gt=0, description="Until a node lets an idle model go")

    shortcut: bool = Field(True, description="Answer a stream's usual frames without ASGI")

    token: SecretStr | None = Field(None, description="The bearer token that requests need")
    allow_no_token: bool = Field(False, description="Listen beyond loopback without a token")
    allowed_hosts: str = Field("", description="Host names to answer to without a token")
    ssl_certfile: FilePath | None = Field(None, description="The TLS certificate chain, in PEM")
    ssl_keyfile: FilePath | None = Field(None, description="Its private key, in PEM")

    max_channels: int = _limit(512, "state and action channels in a model")
    max_features: int = _limit(4096, "features in a model")
    max_history: int = _limit(16, "steps of history in a model")
    max_models: int = _limit(1024, "models")
    max_memory_bytes: int = _limit(4096 * MIB, "bytes of memory for all models")
    max_streams: int = _limit(2048, "open streams")
    max_idle_streams: int = _limit(1024, "stream IDs that a model remembers without a socket")
    max_idle_seconds: int = _limit(86_400, "seconds that a stream ID lasts without a socket")
    max_frame_bytes: int = _limit(4 * MIB, "bytes in a frame")
    max_body_bytes: int = _limit(16 * MIB, "bytes in a request's body")
    max_snapshot_bytes: int = _limit(4096 * MIB, "bytes in a model's file")
    max_version_bytes: int = _limit(256 * MIB, "bytes in a model's versions")
    max_deleted_bytes: int = _limit(4096 * MIB, "bytes in the versions of all deleted models")
    max_batch: int = _limit(50_000, "rows in a batch, or batch times horizon in a rollout")
    max_reply_numbers: int = _limit(4_000_000, "numbers in a query's reply")
    max_pending_bytes: int = _limit(256 * MIB, "bytes in other requests that are in progress")
    max_stall_seconds: float = Field(10, ge=0.1, le=3600, description="seconds for 64 KiB to come")

    @field_validator("token")
    @classmethod
    def _fits_a_header(cls, token: SecretStr | None) -> SecretStr | None:
        if token and not all("!" <= letter <= "~" for letter in token.get_secret_value()):
            raise ValueError("a token is printable ASCII without spaces or line ends")
        return token

    @classmethod
    def load(cls, **flags: Any) -> Self:
        """The variables, overridden by the flags that are not None."""
        try:
            return cls(**{name: value for name, value in flags.items() if value is not None})
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(f"OEELM_{str(problem['loc'][0]).upper()}: {problem['msg']}") from None

    def check_exposure(self, address: str) -> None:
        """Refuse to listen beyond loopback by accident."""
        if not (ipaddress.ip_address(address).is_loopback or self.token or self.allow_no_token):
            raise InputError(
                f"anyone who reaches {self.host} could change or delete the models:"
                " set OEELM_TOKEN, or pass --allow-no-token"
            )

    def enforce(self, limit: str, amount: int) -> None:
        """Raise `LimitError` if `amount` is past the setting named `limit`."""
        if amount > (most := getattr(self, limit)):
            meaning = Settings.model_fields[limit].description
            raise LimitError(
                f"the limit is {most} {meaning} (OEELM_{limit.upper()}), and this needs {amount}"
            )
