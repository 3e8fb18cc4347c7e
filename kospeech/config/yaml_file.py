"""YAML as people expect it to be read: version 1.2 scalars, no duplicate keys, and bounded size."""

import re
from collections.abc import Hashable
from typing import Any, ClassVar

import yaml

from kospeech.config.typed import typed_as
from kospeech.errors import KospeechError

MAX_CHARACTERS = 200_000
MAX_ALIASES = 20
MAX_DEPTH = 20

# Digits after a leading zero stay text: they are far more often a name than a number.
_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9](_?[0-9]){0,30})",
    "float": r"[-+]?((\.[0-9]+|[0-9]+\.[0-9]*)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)",
    "merge": r"<<",
}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        None: [(f"tag:yaml.org,2002:{tag}", re.compile(f"({form})$")) for tag, form in _SCALARS.items()]
    }
    aliases = 0
    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()
        if isinstance(event, yaml.AliasEvent):
            self.aliases += 1
            anchored = self.anchors.get(event.anchor or "")
            if anchored is not None and anchored.end_mark is None:
                raise _refusal("an alias stands inside its own anchor", event.start_mark)
        if self.aliases > MAX_ALIASES or self.depth > MAX_DEPTH:
            raise _refusal(f"more than {MAX_ALIASES} aliases or {MAX_DEPTH} levels", event.start_mark)
        self.depth += 1
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        value = super().construct_object(node, deep)
        return typed_as(value, node.value) if isinstance(node, yaml.ScalarNode) else value

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise _refusal(f"the key '{key.value}' is given twice; keep one", key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def parse_yaml(text: str, name: str) -> Any:
    """Parse one document. An error gives `name` and the line."""
    if len(text) > MAX_CHARACTERS:
        raise KospeechError(f"{name}: a config may have at most {MAX_CHARACTERS:,} characters.")
    try:
        return yaml.load(text.replace("\u00a0", " "), _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        remedy = " Indent with spaces, not tabs." if "'\\t'" in str(error.problem) else ""
        raise KospeechError(f"{name}{line}: {error.problem}.{remedy}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise KospeechError(f"{name} is not valid YAML: {error}") from None


def _refusal(problem: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=mark)
