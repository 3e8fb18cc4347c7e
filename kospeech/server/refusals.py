"""Errors in OpenAI's shape. Its client retries 408, 409, 429 and 5xx, so bad input gets none of those."""

from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from starlette.responses import JSONResponse

from kospeech.errors import KospeechError

M = TypeVar("M", bound=BaseModel)

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error", 500: "server_error"}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 500: {"Connection": "close"}}


class Refusal(KospeechError):
    def __init__(self, status: int, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.status, self.param = status, param

    @property
    def error(self) -> dict[str, Any]:
        kind = _TYPES.get(self.status, "invalid_request_error")
        message, param = (text and text.encode(errors="replace").decode() for text in (str(self), self.param))
        return {"message": message, "type": kind, "param": param, "code": None}

    def response(self) -> JSONResponse:
        return JSONResponse({"error": self.error}, self.status, _HEADERS.get(self.status))


def checked(schema: type[M], values: Any) -> M:
    """A refusal names the first wrong field."""
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        param = ".".join(part for part in problem["loc"] if isinstance(part, str))
        cause = "This server cannot honour it" if problem["type"] == "extra_forbidden" else problem["msg"]
        raise Refusal(
            400, f"{param or 'The request'}: {cause.removeprefix('Value error, ')}.", param or None
        ) from None
