"""`POST /v1/audio/transcriptions`."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import ExitStack
from typing import Any

from python_multipart.exceptions import FormParserError
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Message

from kospeech.audio.io.locator import FileContent
from kospeech.audio.io.reading import declared_seconds
from kospeech.errors import KospeechError
from kospeech.inference import Recognizer, Segment, Transcript
from kospeech.inference.sharing import Share
from kospeech.server.answers import answer, server_sent, times
from kospeech.server.fields import MAX_KEYWORDS, Upload, blaming
from kospeech.server.limits import IDLE_SECONDS
from kospeech.server.refusals import Refusal, checked
from kospeech.server.service import Service

_LISTS = "keywords", "languages", "timestamp_granularities"


class Transcribing:
    """One request. What it takes from the `service` is `held` until its response has been sent."""

    def __init__(self, service: Service, request: Request, held: ExitStack) -> None:
        self._service, self._request, self._held, self._began = service, request, held, time.monotonic()
        self._size = 0
        self._news = asyncio.Queue[list[Segment] | Transcript | Exception]()

    async def respond(self) -> Response:
        service, loop = self._service, asyncio.get_running_loop()
        service.limits.check_upload(int(self._request.headers.get("content-length", 0)))
        self._held.enter_context(service.requests.taking())
        asked, file = await self._read_form()
        service.run(self._work, self._held.enter_context(service.share()), asked, file, loop)
        self._held.callback(asyncio.create_task(self._notice_leaving()).cancel)
        first = await self._next()  # Until there is text, an error can still have a status of its own.
        if isinstance(first, Transcript) and not asked.stream:
            return answer(first, asked)
        events = self._deltas(first, asked)
        return StreamingResponse(events, media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})

    async def _read_form(self) -> tuple[Upload, FileContent]:
        try:
            async with Request(self._request.scope, self._receive).form(
                max_files=1, max_fields=MAX_KEYWORDS + 50
            ) as form:
                if not isinstance(file := form.get("file"), UploadFile):
                    raise Refusal(
                        400, "file: Send the audio under this name, as multipart/form-data.", "file"
                    )
                fields: dict[str, Any] = {}
                for key, value in form.multi_items():
                    if (name := key.removesuffix("[]")) in _LISTS:
                        fields.setdefault(name, []).append(value)
                    elif name != "file":
                        fields[name] = value
                return checked(Upload, fields), FileContent(await file.read(), file.filename or "The upload")
        except FormParserError:
            raise Refusal(400, "The body is not valid multipart/form-data.") from None

    async def _receive(self) -> Message:
        try:
            async with asyncio.timeout(IDLE_SECONDS):
                message = await self._request.receive()
        except TimeoutError:
            raise Refusal(408, f"The upload has sent nothing for {IDLE_SECONDS} seconds.") from None
        self._size += len(message.get("body", b""))
        self._service.limits.check_upload(self._size)
        self._held.enter_context(self._service.uploads.taking(len(message.get("body", b""))))
        return message

    async def _notice_leaving(self) -> None:
        while (await self._request.receive())["type"] != "http.disconnect":
            pass
        self._news.put_nowait(ClientDisconnect())

    async def _next(self) -> list[Segment] | Transcript:
        if isinstance(news := await self._news.get(), Exception):
            raise news
        return news

    async def _deltas(self, news: list[Segment] | Transcript, asked: Upload) -> AsyncIterator[str]:
        sent = 0
        try:
            while True:
                for segment in news.segments[sent:] if isinstance(news, Transcript) else news:
                    delta = {"type": "transcript.text.delta", "delta": " " * bool(sent) + segment.text}
                    yield server_sent(delta | (times([segment]) if asked.needs_words else {}))
                    sent += 1
                if isinstance(news, Transcript):
                    break
                news = await self._next()
            yield server_sent({"type": "transcript.text.done", "text": news.text})
        except ClientDisconnect:
            return
        except Refusal as refusal:
            yield server_sent({"type": "error", "error": refusal.error})

    def _work(self, share: Share, asked: Upload, file: FileContent, loop: asyncio.AbstractEventLoop) -> None:
        """On a thread."""
        service, recognizer = self._service, Recognizer(share, self._service.audio)

        def tell(news: list[Segment] | Transcript | Exception) -> None:
            loop.call_soon_threadsafe(self._news.put_nowait, news)

        def on_read(seconds: float) -> None:
            share.check_wanted()
            service.limits.check_audio(seconds)

        def on_progress(_: float, segments: list[Segment]) -> None:
            if asked.stream and segments:
                tell(segments)

        def transcribe() -> Transcript:
            on_read(declared_seconds(file, service.audio))
            (result,) = recognizer.recognize_many(
                [file], None, 1, asked.needs_words, on_progress, prompt=asked.prompt, hotwords=asked.keywords
            )
            if isinstance(result, KospeechError):
                raise result
            return result

        recognizer.on_read = on_read
        try:
            asked.fit_for(share)
            transcript = blaming("file", transcribe)
        except Exception as error:  # The request raises it, unless its client has left.
            tell(error)
        else:
            service.metrics.audio.inc(transcript.seconds)
            service.metrics.waits.observe(time.monotonic() - self._began)
            tell(transcript)
