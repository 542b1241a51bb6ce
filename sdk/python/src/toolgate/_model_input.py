"""A tool's schema may add a new id or the time to what the model wrote, so that a retry has other arguments than its
first try. The gateway is therefore given a digest in which the model's words stand for what the schema made."""

import hashlib
import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from ._errors import JSONObject
from ._signature import to_json


def digest_of(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def members_as_json(arguments: Mapping[str, object]) -> JSONObject:
    """Copies the members that a guarded function could be given."""
    members = {}
    for name, value in arguments.items():
        with suppress(ValueError):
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
    """The guarded function that is the tool itself, and so is given what the schema has made."""
    offered: Collection[str] | None = None
    """That function's parameters that the model may give, if it has others."""

    def digest(self, function: str | None, arguments: JSONObject) -> str:
        """Whatever the program has added, changed or left out, such as an account, still tells two calls apart."""
        parsed = self.parsed
        if function is not None and function == self.function:
            parsed = {name: arguments[name] for name in arguments if self.offered is None or name in self.offered}
        own = {name: value for name, value in arguments.items() if name not in parsed or parsed[name] != value}
        return digest_of(self.tool, self.written, own, sorted(parsed.keys() - arguments.keys()))
