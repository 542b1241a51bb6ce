"""A tool's schema may add a new id or the time to what the model wrote, so that a retry has other arguments than its
first try. The gateway is therefore also given the model's own arguments."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from ._errors import JSONObject
from ._signature import to_json

# Longer arguments are sent only as a digest.
_LONGEST_WRITTEN = 32_000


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
        """Returns what the model wrote, and one more member. That stands for whatever the program has added, changed
        or left out, such as an account, which must still tell two calls apart."""
        parsed = arguments if function is not None and function == self.function else self.parsed
        own = {name: value for name, value in arguments.items() if name not in parsed or parsed[name] != value}
        rest = [self.tool, own, sorted(parsed.keys() - arguments.keys())]
        if len(json.dumps(self.written)) > _LONGEST_WRITTEN:
            return {"toolgate/rest": digest_of(self.written, rest)}
        return self.written | {"toolgate/rest": digest_of(rest)}
