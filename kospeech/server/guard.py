"""Who may call the server."""

import re
from contextlib import suppress
from hmac import compare_digest
from ipaddress import ip_address

from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from kospeech.server.refusals import Refusal

KEY_VARIABLE = "KOSPEECH_API_KEY"
KEY_PROTOCOL = "openai-insecure-api-key."
"""A browser cannot give a WebSocket a header, so it names a subprotocol that ends in the key."""
_NEEDS_NO_KEY = re.compile(r"/(health|page/.*)?")


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host.lower() == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, key: str | None) -> None:
        self._app, self._key = app, key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None if scope["type"] == "lifespan" else self._refusal(HTTPConnection(scope))
        await (refusal.response() if refusal else self._app)(scope, receive, send)

    def _refusal(self, connection: HTTPConnection) -> Refusal | None:
        host, origin = connection.headers.get("host", ""), connection.headers.get("origin")
        if origin is not None and origin.partition("://")[2].lower() != host.lower():
            return Refusal(403, "Another site's page may not call this server.")
        if self._key is None:
            # Another site can make its own name point to this machine, and its page then has the same origin.
            is_local = is_loopback(re.sub(r":\d+$", "", host).strip("[]"))
            return (
                None if is_local else Refusal(403, f"Call it as localhost, or start it with {KEY_VARIABLE}.")
            )
        if _NEEDS_NO_KEY.fullmatch(connection.scope["path"]) or _offers(connection, self._key):
            return None
        return Refusal(401, f"Give the server's {KEY_VARIABLE} as the API key.")


def _offers(connection: HTTPConnection, key: str) -> bool:
    offered = [connection.headers.get("authorization", "").partition(" ")[2]]
    offered += [one.removeprefix(KEY_PROTOCOL) for one in connection.scope.get("subprotocols", ())]
    return any(compare_digest(one.encode(), key.encode()) for one in offered)
