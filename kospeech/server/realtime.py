"""The transcription sessions of `/v1/realtime`: a client's events in, and the server's events out."""

import base64
import json
from collections.abc import Iterator
from typing import Any
from uuid import uuid4

from kospeech.inference import Recognizer, Segment, Stream, StreamUpdate
from kospeech.inference.live.settling import beyond
from kospeech.inference.sharing import Share
from kospeech.server.answers import times, usage
from kospeech.server.fields import Session, blaming
from kospeech.server.refusals import Refusal, checked
from kospeech.server.service import Service

Event = dict[str, Any]
_TEXT = "conversation.item.input_audio_transcription"


class Item:
    """One turn, which ends at a pause or at the client's commit."""

    def __init__(self, start: float, previous: str | None) -> None:
        self.id, self.start, self.previous = f"item_{uuid4().hex}", start, previous
        self.segments, self.has_begun = list[Segment](), False
        self.sent, self.unsettled = "", ""
        """Of the segment that is open."""

    def delta(self, text: str, unsettled: str) -> Event:
        delta = " " * bool(text and (self.segments or self.sent)) + text
        self.sent, self.unsettled = f"{self.sent} {text}".strip(), unsettled
        return self.event(f"{_TEXT}.delta", content_index=0, delta=delta, unsettled=unsettled)

    def event(self, kind: str, **fields: Any) -> Event:
        return {"type": kind, "item_id": self.id, **fields}


class LiveSession:
    def __init__(self, service: Service, share: Share) -> None:
        self._service, self._share, self._id = service, share, f"sess_{uuid4().hex}"
        self._settings, self._item = Session(), Item(0, None)
        self._earlier = self._now = 0.0
        """The seconds before this stream, and with it."""
        self._stream = self._open()

    def created(self) -> list[str]:
        return [_as_text(self._described("session.created"))]

    def answer(self, message: str | bytes) -> list[str]:
        event, answers = {}, list[Event]()
        try:
            event = _parsed(message)
            answers.extend(self._handle(event))
        except Refusal as refusal:
            cause = event.get("event_id") if isinstance(event.get("event_id"), str) else None
            answers.append({"type": "error", "error": refusal.error | {"event_id": cause}})
        return list(map(_as_text, answers))

    def _handle(self, event: Event) -> Iterator[Event]:
        match event:
            case {"type": "input_audio_buffer.append", "audio": str(audio)}:
                yield from self._heard(blaming("audio", self._stream.feed, _decoded(audio)))
            case {"type": "input_audio_buffer.commit"}:
                yield from self._heard(self._stream.finish(), commits=True)
                self._stream = self._open()
            case {"type": "input_audio_buffer.clear"}:
                self._stream, self._item = self._open(), Item(self._now, self._item.previous)
                yield {"type": "input_audio_buffer.cleared"}
            case {"type": "session.update", "session": dict(changes)}:
                settings = checked(Session, _updated(self._settings.model_dump(), changes))
                settings.audio.input.transcription.fit_for(self._share)
                yield from self._heard(self._stream.finish())
                self._settings = settings
                self._stream = self._open()
                yield self._described("session.updated")
            case _:
                raise Refusal(
                    400, "Send session.update, or input_audio_buffer's append, commit or clear.", "type"
                )

    def _open(self) -> Stream:
        asked, backend, self._earlier = self._settings.audio.input, self._service.backend, self._now
        audio, turns = self._service.audio.model_copy(update=asked.format.settings), asked.turn_detection
        # A streaming model keeps caches for each stream, so it shares no batches.
        recognizer = Recognizer(backend if "stream" in backend.can else self._share, audio)
        pause = turns.silence_duration_ms / 1000 if turns and turns.silence_duration_ms else None
        hints = asked.transcription
        return recognizer.stream(prompt=hints.prompt, hotwords=hints.keywords, pause_seconds=pause)

    def _heard(self, update: StreamUpdate, commits: bool = False) -> Iterator[Event]:
        self._service.metrics.audio.inc(max(self._earlier + update.seconds - self._now, 0))
        self._now, by_pauses = self._earlier + update.seconds, bool(self._settings.audio.input.turn_detection)
        for segment in (one.shifted(self._earlier) for one in update.finals):
            yield from self._begin(segment.start)
            yield self._item.delta(beyond(segment.text, self._item.sent), "")
            self._item.segments.append(segment)
            self._item.sent = ""
            if by_pauses:
                yield from self._complete(segment.end)
        was_noise = (self._item.sent or self._item.unsettled) and not update.partial
        if (commits and not (by_pauses and update.finals)) or (was_noise and by_pauses):
            yield from self._complete(self._now)
        elif was_noise:
            self._item.sent = ""
        new, unsettled = beyond(update.settled, self._item.sent), beyond(update.partial, update.settled)
        if new or unsettled != self._item.unsettled:
            yield from self._begin(self._earlier + update.partial_start)
            yield self._item.delta(new, unsettled)

    def _begin(self, seconds: float) -> Iterator[Event]:
        if self._settings.audio.input.turn_detection and not self._item.has_begun:
            self._item.has_begun = True
            yield self._item.event("input_audio_buffer.speech_started", audio_start_ms=round(1000 * seconds))

    def _complete(self, seconds: float) -> Iterator[Event]:
        item, self._item = self._item, Item(seconds, self._item.id)
        if item.has_begun:
            yield item.event("input_audio_buffer.speech_stopped", audio_end_ms=round(1000 * seconds))
        yield item.event("input_audio_buffer.committed", previous_item_id=item.previous)
        text, used = " ".join(one.text for one in item.segments), usage(max(seconds - item.start, 0))
        yield item.event(
            f"{_TEXT}.completed", content_index=0, transcript=text, usage=used, **times(item.segments)
        )

    def _described(self, kind: str) -> Event:
        return {"type": kind, "session": {"id": self._id} | self._settings.model_dump()}


def _updated(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _updated(old.get(key), value) for key, value in new.items()}
    return new


def _parsed(message: str | bytes) -> Event:
    try:
        return dict(json.loads(message).items())
    except (ValueError, AttributeError, RecursionError):
        raise Refusal(400, "An event should be a JSON object.") from None


def _decoded(audio: str) -> bytes:
    try:
        return base64.b64decode(audio, validate=True)
    except ValueError:
        raise Refusal(400, "audio: It should be Base64.", "audio") from None


def _as_text(event: Event) -> str:
    return json.dumps({"event_id": f"event_{uuid4().hex}"} | event)
