"""Typed settings: each component declares its own section, and mistakes are refused by key."""

import difflib
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails, PydanticCustomError

from kospeech.config.typed import read_as
from kospeech.errors import KospeechError

Share = Annotated[float, Field(ge=0, le=1)]
PathText = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is int else value)]
PathList = Annotated[list[PathText], BeforeValidator(lambda value: value if type(value) is list else [value])]


class Clash(ValueError):
    """For a validator to raise when the setting `key` makes no sense beside one of the `causes`.

    It is `mutual` if those may just as well give way to `key`.
    """

    def __init__(self, message: str, key: str, *causes: str, mutual: bool = False) -> None:
        super().__init__(message)
        self.pairs = [(key, cause) for cause in causes] + [(cause, key) for cause in causes if mutual]


class WrongSettings(KospeechError):
    def __init__(self, message: str, clashes: list[tuple[str, str]]) -> None:
        """`clashes` pairs each key that could give way with a key that may have made it void."""
        super().__init__(message)
        self.clashes = clashes


class Settings(BaseModel):
    """One section of a config. It is frozen, and takes no unknown key and no value of another type."""

    model_config = ConfigDict(
        frozen=True,
        strict=True,
        allow_inf_nan=False,
        validate_default=True,
        protected_namespaces=(),
        use_attribute_docstrings=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _read_known_keys(cls, section: Any) -> Any:
        if not isinstance(section, dict):
            return section
        for key in section:
            if key not in cls.model_fields:
                context = {"key": str(key), "known": list(cls.model_fields)}
                raise PydanticCustomError("unknown_key", "unknown key {key}", context)
        return {key: read_as(value, cls.model_fields[key].annotation) for key, value in section.items()}

    def plain(self) -> dict[str, Any]:
        """The settings as JSON types, which is how checkpoints and stores hold them."""
        return self.model_dump(mode="json", serialize_as_any=True)


class Choice(Settings):
    """The settings of a component that is chosen from a registry by `name`."""

    name: str = ""


S = TypeVar("S", bound=Settings)


def validate(schema: type[S], values: Mapping[str, Any], origin: str = "") -> S:
    """Check `values` against `schema`. An error names each wrong key, and the `origin` they came from."""
    try:
        return schema.model_validate(dict(values))
    except ValidationError as error:
        problems = dict.fromkeys(_describe(problem, schema) for problem in error.errors())
        clashes = [pair for problem in error.errors() for pair in _clashes(problem)]
        raise WrongSettings((f"{origin}: " if origin else "") + "\n".join(problems), clashes) from None


def flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the leaves of nested sections under their dotted keys."""
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _clashes(problem: ErrorDetails) -> list[tuple[str, str]]:
    """A key that a section does not know may belong to the component that was named there before."""
    context, section = problem.get("ctx", {}), ".".join(map(str, problem["loc"]))
    if problem["type"] == "unknown_key":
        return [(f"{section}.{context['key']}", f"{section}.name")]
    return getattr(context.get("error"), "pairs", [])


def _describe(problem: ErrorDetails, schema: type[Settings]) -> str:
    path = [str(part) for part in problem["loc"]]
    if problem["type"] == "unknown_key":
        return _describe_unknown(path, problem["ctx"]["key"], problem["ctx"]["known"], schema)
    where = f"{'.'.join(path)}: " if path else ""
    if problem["type"] == "value_error":
        return f"{where}{problem['ctx']['error']}"
    if problem["type"] == "model_type":
        return f"{where}should be a section of settings, but is {problem['input']!r}."
    return f"{where}{problem['msg'].removeprefix('Input ')}, but is {problem['input']!r}."


def _describe_unknown(path: list[str], key: str, siblings: list[str], schema: type[Settings]) -> str:
    dotted = ".".join([*path, key])
    try:
        everywhere = [name for name, _ in flatten(schema().plain())]
    except ValidationError:
        everywhere = []
    neighbours = [".".join([*path, sibling]) for sibling in siblings]
    misspelt = [".".join([*path, match]) for match in difflib.get_close_matches(key, siblings, n=1)]
    misplaced = [name for name in everywhere if name.endswith(f".{key}") and name != dotted]
    nearest = misspelt or misplaced or difflib.get_close_matches(dotted, neighbours, n=1, cutoff=0)
    remedy = f"Did you mean '{nearest[0]}'? " if nearest else ""
    return f"Unknown setting '{dotted}'. {remedy}The keys there are: {', '.join(siblings)}."
