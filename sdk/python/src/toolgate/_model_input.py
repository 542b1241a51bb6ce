"""A tool's schema may add a new id or the time to what the model wrote, so that a retry has other arguments than its
first try. The gateway is therefore also given a call's arguments with the schema's changes undone."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeGuard

from ._errors import JSONObject
from ._signature import to_json

# Longer arguments are sent only as a digest.
_LONGEST_SENT = 32_000

UNUSED = "toolgate/unused"
"""The member that stands for what the function is not given. What the schema made may depend on that too."""

_ABSENT = object()


def digest_of(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def members_as_json(arguments: Mapping[str, object]) -> JSONObject:
    """Copies the members that a guarded function could be given."""
    members = {}
    for name, value in arguments.items():
        with suppress(Exception):  # the tool may not be guarded at all
            members[name] = to_json(value)
    members.pop("repeat_of", None)
    return members


@dataclass(frozen=True)
class ModelInput:
    """One tool call's arguments, before and after the tool's schema."""

    tool: str
    written: JSONObject
    parsed: JSONObject = field(default_factory=dict)
    """Empty if the framework does not show them."""
    function: str | None = None
    """The guarded function that is then known to get them unchanged, since it is the tool itself."""

    def model_arguments(self, function: str | None, arguments: JSONObject) -> JSONObject:
        """Undoes the schema's changes. Those of the program, such as an account, still tell two calls apart."""
        parsed = arguments if function is not None and function == self.function else self.parsed
        undoer = _Undoer()
        undone = undoer.members(arguments, parsed, self.written, "")
        if len(json.dumps(undone)) > _LONGEST_SENT:
            undone = {"toolgate/digest": digest_of(undone)}
        return undone | {UNUSED: digest_of(self.tool, undoer.unused)}


class _Undoer:
    """Goes through what a function is `given`, beside what the schema `made` of the model's `original`."""

    def __init__(self) -> None:
        self.unused: list[tuple[str, object]] = []

    def members(self, given: JSONObject, made: JSONObject, original: JSONObject, path: str) -> JSONObject:
        members = {}
        for name in sorted(given | made | original):
            if name in given:
                before = (made.get(name, _ABSENT), original.get(name, _ABSENT))
                members[name] = self._value(given[name], *before, f"{path}/{name}")
            else:
                self.unused.append((f"{path}/{name}", original.get(name)))
        return {name: value for name, value in members.items() if value is not _ABSENT}

    def _value(self, given: object, made: object, original: object, path: str) -> object:
        """Returns `_ABSENT` for a value that only the schema made."""
        if isinstance(given, dict) and isinstance(made, dict):
            if original is _ABSENT:
                return self.members(given, made, {}, path) or _ABSENT
            if isinstance(original, dict):
                return self.members(given, made, original, path)
        if isinstance(given, list) and _has_length(made, len(given)) and _has_length(original, len(given)):
            return [self._value(item, made[i], original[i], f"{path}/{i}") for i, item in enumerate(given)]
        if given == made:
            return original
        self.unused.append((path, None if original is _ABSENT else original))
        return given


def _has_length(value: object, length: int) -> TypeGuard[list[object]]:
    return isinstance(value, list) and len(value) == length
