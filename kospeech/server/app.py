"""The routes."""

import time
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, FastAPI, Request, Response, WebSocket, WebSocketDisconnect
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from kospeech.server.guard import Guard
from kospeech.server.realtime import LiveSession
from kospeech.server.refusals import Refusal
from kospeech.server.service import Service
from kospeech.server.uploads import Transcribing

PAGE = Path(__file__).with_name("page")
PAGE_POLICY = "default-src 'self'; img-src data:; media-src blob:; base-uri 'none'; frame-ancestors 'none'"
CLIENT_LEFT = 499


async def _held_until_sent() -> AsyncIterator[ExitStack]:
    with ExitStack() as held:
        yield held


def create_app(service: Service, name: str, key: str | None) -> FastAPI:
    """`name` is that of the model. With a `key`, every client must give it."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        service.close()

    app = FastAPI(lifespan=lifespan, openapi_url=None)
    app.add_middleware(Guard, key=key)
    app.mount("/page", StaticFiles(directory=PAGE))
    model = {"id": name, "object": "model", "created": int(time.time()), "owned_by": "kospeech"}

    @app.post("/v1/audio/transcriptions")
    async def transcribe(request: Request, held: Annotated[ExitStack, Depends(_held_until_sent)]) -> Response:
        status = 500
        try:
            status = (response := await Transcribing(service, request, held).respond()).status_code
        except (Refusal, HTTPException, ClientDisconnect) as error:
            status = (response := await _refuse(request, error)).status_code
        finally:
            service.metrics.answers.labels(status).inc()
        return response

    @app.websocket("/v1/realtime")
    async def listen(socket: WebSocket) -> None:
        try:
            with service.streams.taking(), service.share() as share, suppress(WebSocketDisconnect):
                await socket.accept("realtime" if "realtime" in socket.scope["subprotocols"] else None)
                await _converse(socket, service, await service.run(LiveSession, service, share))
        except Refusal as refusal:
            await socket.send_denial_response(refusal.response())

    @app.get("/v1/models")
    async def models() -> dict[str, Any]:
        return {"object": "list", "data": [model]}

    @app.get("/v1/models/{_:path}")
    async def one_model() -> dict[str, Any]:
        return model

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/metrics")
    async def metrics() -> Response:
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/")
    async def page() -> Response:
        return FileResponse(PAGE / "index.html", headers={"Content-Security-Policy": PAGE_POLICY})

    for kind in (HTTPException, Exception):
        app.add_exception_handler(kind, _refuse)
    return app


async def _converse(socket: WebSocket, service: Service, session: LiveSession) -> None:
    answers = session.created()
    while True:
        for answer in answers:
            await socket.send_text(answer)
        if (message := await socket.receive())["type"] == "websocket.disconnect":
            return
        answers = await service.run(session.answer, message.get("text") or message.get("bytes") or "")


async def _refuse(_: Request, error: Exception) -> Response:
    match error:
        case Refusal():
            return error.response()
        case HTTPException():
            return Refusal(error.status_code, error.detail).response()
        case ClientDisconnect():
            return Response(status_code=CLIENT_LEFT)
    return Refusal(500, "The server has failed. Its log has the cause.").response()
