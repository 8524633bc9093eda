"""One WebSocket: a frame in, a reply out, in order."""

import asyncio
import re
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from starlette.requests import ClientDisconnect
from starlette.types import Message
from starlette.websockets import WebSocket, WebSocketDisconnect

from oeelm.server.codec.formats import JSON, LARGE_BYTES, MESSAGEPACK, Codec, MalformedError
from oeelm.server.codec.rows import decode_rows
from oeelm.server.http.refusals import message_of, refusal
from oeelm.server.queries import Caller
from oeelm.server.service import Service
from oeelm.server.stream import intake
from oeelm.server.stream.replies import Replies
from oeelm.store import StoredModel
from oeelm_client.core.errors import (
    InputError,
    NotFoundError,
    OeelmError,
    StorageError,
    StreamEndedError,
    UnavailableError,
)
from oeelm_client.wire import frames
from oeelm_client.wire.frames import Ack, Close, Learn, LearnMany, Predict, Sync

_STREAM_ID = r"[A-Za-z0-9_.:-]{1,128}"
_OPERATIONS: dict[type, str] = {Learn: "learn", LearnMany: "learn_many", Predict: "predict"}
_DECODE = {codec: codec.decoder(frames.Request) for codec in (JSON, MESSAGEPACK)}
_LONGEST_REASON = 123  # bytes that fit in a close frame
_MOST_AHEAD = 1024  # frames that are read during a large query, within `max_frame_bytes`


async def serve_stream(service: Service, socket: WebSocket, name: str) -> None:
    """It ends when the peer has gone, or is cancelled when the server stops."""
    with suppress(WebSocketDisconnect, ClientDisconnect, OSError, asyncio.CancelledError):
        try:
            stream = Stream(service, socket, await _model(service, socket, name))
        except OeelmError as error:
            await socket.send_denial_response(refusal(error))
            return
        service.streams += 1
        try:
            await stream.run()
        finally:
            service.streams -= 1


async def _model(service: Service, socket: WebSocket, name: str) -> StoredModel:
    """A stream that resumes should wait for a model that was never here: it may be on its way."""
    try:
        return await service.store.fetch(name)
    except NotFoundError as error:
        if "stream" in socket.query_params:
            error.retryable = not await service.store.storage.versions(name)
        raise


def _stream_id(socket: WebSocket) -> str | None:
    if unknown := socket.query_params.keys() - {"stream"}:
        raise InputError(f"unknown parameter {min(unknown)!r:.80}; expected 'stream'", "malformed")
    stream = socket.query_params.get("stream")
    if stream is not None and not re.fullmatch(_STREAM_ID, stream):
        raise InputError("a stream ID is 1 to 128 letters, digits, '_', '-', '.' and ':'")
    return stream


class Stream:
    """Its constructor raises the errors that refuse a handshake."""

    def __init__(self, service: Service, socket: WebSocket, stored: StoredModel) -> None:
        self._service, self._socket, self._stored = service, socket, stored
        self._settings = settings = service.settings
        self._meters = service.meters(stored)
        self._id = _stream_id(socket)
        self._ahead: deque[Message] = deque()
        self._between_frames = False
        self._closing: asyncio.Task[None] | None = None
        self._greeted, self._ending = asyncio.Event(), asyncio.Event()
        self._replies = Replies(socket)
        stored.positions.expire(
            settings.max_idle_seconds, settings.max_idle_streams, settings.max_streams
        )
        older = stored.positions.find(self._id)
        if not (older and older.on_end):  # a robot may always replace its own dead socket
            settings.enforce("max_streams", service.streams + 1)

    async def run(self) -> None:
        try:
            self._feed = await self._stored.attach(self._id, self._end)
        except OeelmError as error:
            if self._closing:  # there is no open socket to close
                self._closing.cancel()
            await self._socket.send_denial_response(refusal(error))
            return
        self._trace = self._service.trace(self._stored)
        self._caller = Caller(self._until_gone, self._feed.source)
        try:
            await self._greet()
            await self._answer_frames()
        finally:
            self._stored.positions.detach(self._feed)
            self._greeted.set()
            if self._closing:
                await self._closing

    async def _greet(self) -> None:
        model, settings = self._stored.model, self._settings
        hello = frames.Hello(
            protocol=frames.PROTOCOL,
            generation=self._stored.generation,
            state=list(model.spec.state),
            action=list(model.spec.action),
            samples=model.samples,
            last_seq=self._feed.position.last_seq,
            max_frame_bytes=settings.max_frame_bytes,
            max_batch=settings.max_batch,
        )
        await self._socket.accept()
        await self._socket.send_text(frames.encode_text(hello))
        self._greeted.set()

    async def _answer_frames(self) -> None:
        if shortcut := self._replies.shortcut:
            shortcut.take = self._answer_at_once
        while (message := await self._next())["type"] == "websocket.receive" and not self._closing:
            binary = message.get("bytes") is not None
            if binary:
                reply = await self._answer(MESSAGEPACK, message["bytes"])
            else:
                reply = await self._answer(JSON, message["text"])
            if self._feed.ended or reply is None:
                return
            await self._replies.send(reply, binary, self._stored.pending())
            if self._ahead or not shortcut:  # or a fast sender would starve the other sockets
                await asyncio.sleep(0)

    async def _next(self) -> Message:
        if self._ahead:
            return self._ahead.popleft()
        self._between_frames = True
        try:
            return await self._socket.receive()
        finally:
            self._between_frames = False

    async def _until_gone(self) -> None:
        """A socket's end comes after its frames, so they are read and kept meanwhile."""
        room = self._settings.max_frame_bytes - sum(map(_size, self._ahead))
        while not self._ahead or self._ahead[-1]["type"] == "websocket.receive":
            if room <= 0 or len(self._ahead) >= _MOST_AHEAD:
                await self._ending.wait()
                return
            self._ahead.append(await self._socket.receive())
            room -= _size(self._ahead[-1])

    def _answer_at_once(self, data: str | bytes) -> bool:
        """Answer a control loop's usual frames: a few good samples, or a query of one row.

        Any other frame leaves the model as it is, and comes to `_answer` to be read again.
        """
        stored, replies = self._stored, self._replies
        if self._closing or not (self._between_frames and replies.has_room and stored.is_ready()):
            return False
        began, binary = time.perf_counter(), type(data) is bytes
        codec = MESSAGEPACK if binary else JSON
        try:
            frame = _DECODE[codec](data)
            if isinstance(frame, Learn | LearnMany):
                if not self._learn_at_once(codec, frame, binary):
                    return False
            elif type(frame) is Predict and intake.is_one_row(frame):
                replies.put(self._predict_one(codec, frame), binary, stored.pending())
            else:
                return False
        except StorageError as error:  # the usual way would fail at the disk a second time
            reply = codec.encode(self._refusal(frame.seq, intake.count(stored.model, frame), error))
            replies.put(reply, binary, stored.pending())
            return True
        except OeelmError:
            return False
        self._meters.requests[_OPERATIONS[type(frame)]].observe(time.perf_counter() - began)
        return True

    def _learn_at_once(self, codec: Codec, frame: Learn | LearnMany, binary: bool) -> bool:
        """A robot that waits has its reply once the sample is journalled, before the update.

        Nothing else runs until the update is made, so no request can tell the difference.
        """
        stored, replies, sent = self._stored, self._replies, False
        count, model = intake.count(stored.model, frame), stored.model
        is_short = count <= self._settings.max_batch and stored.fits_a_slice(count)
        if not is_short or frame.seq <= self._feed.position.last_seq:
            return False
        if (short := intake.short(model, frame, self._feed.source)) is None:
            return False
        samples = model.samples + count * model.learning

        def reply(predicted: frames.Packed) -> None:
            nonlocal sent
            sent = True
            replies.put(self._ack(codec, frame, samples, predicted), binary, stored.pending())

        is_early = type(frame) is Learn and not frame.health
        waits = is_early and replies.shortcut and replies.shortcut.is_awaited()
        predicted = self._learn_short(frame.seq, short, reply if waits else None)
        if not sent:
            reply(predicted)
        self._meters.shortcut += count
        return True

    async def _answer(self, codec: Codec, data: str | bytes) -> bytes | bytearray | None:
        began, frame = time.perf_counter(), None
        reply: bytes | bytearray
        try:
            if len(data) < LARGE_BYTES:
                frame = _DECODE[codec](data)
            else:
                frame = await codec.read(data, frames.Request, 2 * self._settings.max_batch)
            if isinstance(frame, Sync):
                synced = frames.Synced(self._feed.position.last_seq, self._stored.model.samples)
                await self._stored.sync()
                return codec.encode(synced)
            if type(frame) is Predict:
                reply = await self._predict(codec, frame)
            elif frame.seq <= self._feed.position.last_seq:
                self._meters.duplicates += intake.count(self._stored.model, frame)
                reply = codec.encode(self._acked(frame.seq, self._stored.model.samples, None))
            elif type(frame) is Learn:
                await self._stored.until_ready()
                sample = intake.short(self._stored.model, frame, self._feed.source)
                assert sample
                predicted = self._learn_short(frame.seq, sample)
                reply = self._ack(codec, frame, self._stored.model.samples, predicted)
            else:
                reply = await self._learn_many(codec, frame)
        except OeelmError as error:
            try:
                return codec.encode(await self._refuse(frame, error))
            except UnavailableError as moving:
                self._end(moving)
                return None
        self._meters.requests[_OPERATIONS[type(frame)]].observe(time.perf_counter() - began)
        return reply

    def _learn_short(
        self, seq: int, short: intake.Short, early: Callable[[frames.Packed], None] | None = None
    ) -> frames.Packed:
        predicted = self._stored.learn_now(self._feed, seq, *short, self._trace.add_one, early)
        self._meters.update.observe(self._stored.update_seconds, len(short.rows))
        return predicted

    def _ack(self, codec: Codec, frame: Learn | LearnMany, samples: int, predicted: Any) -> bytes:
        ack = self._acked(frame.seq, samples, predicted)
        if type(frame) is Learn and type(frame.state) is not bytes:
            ack.predicted = frames.unpack(predicted).tolist()
        if type(frame) is Learn and frame.health:
            ack.health = self._stored.model.health()
        return codec.encode(ack)

    def _acked(self, seq: int, samples: int, predicted: Any) -> Ack:
        """A duplicate has no prediction."""
        stored, duplicate = self._stored, predicted is None
        paused, synced = not (duplicate or stored.model.learning), stored.synced_seq(self._feed)
        return Ack(seq, samples, predicted, duplicate, paused, synced if synced < seq else None)

    async def _learn_many(self, codec: Codec, frame: LearnMany) -> bytes | bytearray:
        stored, model = self._stored, self._stored.model
        self._settings.enforce("max_batch", intake.count(model, frame))
        await decode_rows(frame, model.channels, self._settings)
        samples = intake.many(model, frame, self._feed.source)
        predicted: Any = await stored.learn_many(self._feed, frame.seq, samples)
        self._meters.update.observe(stored.update_seconds, len(predicted))
        self._trace.add_many(samples, predicted)
        ack = self._acked(frame.seq, model.samples, predicted)
        if type(frame.states) is bytes:
            ack.predicted = predicted.tobytes()
            return codec.encode(ack)
        return await codec.write(ack, predicted.size)

    def _predict_one(self, codec: Codec, frame: Predict) -> bytes:
        model: Any = self._stored.model
        answer = model.predict(
            frame.state, frame.action, return_std=frame.return_std, source=self._feed.source
        )
        self._feed.note_query(frame.seq)
        next_state, std = answer if frame.return_std else (answer, None)
        return codec.encode(frames.Prediction(frame.seq, model.samples, next_state, std))

    async def _predict(self, codec: Codec, frame: Predict) -> bytes | bytearray:
        self._feed.note_query(frame.seq)
        answer, numbers = await self._service.queries.predict(self._stored, frame, self._caller)
        reply = frames.Prediction(frame.seq, answer.samples, answer.next_state, answer.std)
        return await codec.write(reply, numbers)

    async def _refuse(self, frame: frames.Request | None, error: OeelmError) -> frames.Error:
        """A sample that is refused as bad input uses up its `seq`.

        Raises `UnavailableError`, which closes the socket and has no frame.
        """
        if isinstance(error, UnavailableError):
            raise error
        if isinstance(frame, Sync):
            return _error_frame(None, error)
        if frame is None:
            assert isinstance(error, MalformedError)
            seq, is_query, samples = *intake.salvage(error.fields), 1
        else:
            seq, is_query = frame.seq, isinstance(frame, Predict)
            samples = 0 if isinstance(frame, Predict) else intake.count(self._stored.model, frame)
        if is_query:
            self._feed.note_query(seq)
            return _error_frame(seq, error)
        if isinstance(error, InputError) and seq and seq > self._feed.position.last_seq:
            try:
                await self._stored.skip(self._feed, seq)
            except (StorageError, StreamEndedError) as failure:
                error = failure
        return self._refusal(seq, max(samples, 1), error)

    def _refusal(self, seq: int | None, samples: int, error: OeelmError) -> frames.Error:
        """Count refused samples. If they will come again, no later frame may overtake them."""
        if not self._feed.ended:
            self._meters.refused(samples, error)
        if isinstance(error, StorageError) and self._id:
            self._close_soon(Close.STORAGE_FAILED, error.code, None)
        return _error_frame(seq, error)

    def _end(self, cause: OeelmError) -> None:
        """The store has taken the feed away. The socket may be idle, so this cannot wait."""
        last_words = None if isinstance(cause, UnavailableError) else _error_frame(None, cause)
        self._close_soon(Close[cause.code.upper()], cause.message, last_words)

    def _close_soon(self, code: Close, reason: str, last_words: frames.Error | None) -> None:
        async def close() -> None:
            await self._greeted.wait()
            with suppress(WebSocketDisconnect, OSError, RuntimeError):  # it is closed already
                await self._replies.until_sent()
                if last_words:
                    await self._socket.send_text(frames.encode_text(last_words))
                fitting = reason.encode()[:_LONGEST_REASON].decode(errors="ignore")
                await self._socket.close(code, fitting)

        self._ending.set()
        self._closing = self._closing or asyncio.create_task(close())


def _error_frame(seq: int | None, error: OeelmError) -> frames.Error:
    return frames.Error(seq, error.code, message_of(error), error.retryable)


def _size(message: Message) -> int:
    return len(message.get("bytes") or message.get("text") or "")
