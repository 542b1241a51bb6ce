"""Finds the defaults that a program computes. A new id or the time would make a retry differ from its first try."""

import typing
from collections.abc import Hashable, Iterable
from dataclasses import fields, is_dataclass
from types import CodeType
from typing import Any

from pydantic import BaseModel

# What Pydantic takes as `exclude`: True for a member that is left out, or else the same for what is inside it.
Exclusions = dict[Any, "bool | Exclusions"]


class ComputedDefault(TypeError):
    """A function has a computed default that can't be told from a value that its caller gave."""

    def __init__(self, name: str) -> None:
        super().__init__(
            f"the default_factory of {name} could make a retry differ from its first try, which would then run again; "
            "give it a plain default such as None, or give the function an identity=[...]"
        )


def is_computed(factory: object) -> bool:
    """Reports whether only a call can tell what a `default_factory` makes. Such a call may have an effect."""
    return factory is not None and not (is_literal(factory) or is_model(factory))


def is_literal(factory: object) -> bool:
    """Reports whether a factory is like `list` or `lambda: ["email"]`, which can reach nothing of the program's."""
    kind = typing.get_origin(factory) or factory  # as of list[str]
    if isinstance(kind, type):
        return kind.__module__ in ("builtins", "collections")
    code = getattr(factory, "__code__", None)
    if code is None or code.co_names or code.co_varnames or code.co_freevars:
        return False
    return not any(isinstance(constant, CodeType) for constant in code.co_consts)


def is_model(factory: object) -> bool:
    return isinstance(factory, type) and (issubclass(factory, BaseModel) or is_dataclass(factory))


def computed_fields(value: object) -> Exclusions:
    """Returns the fields, at any depth, that the models in a value were not given and have computed."""
    found: Exclusions = {}
    for name, member in _members(value):
        if isinstance(value, BaseModel) and _was_computed(value, name):
            found[name] = True
        elif inside := computed_fields(member):
            found[name] = inside
    return found


def _members(value: object) -> Iterable[tuple[Any, object]]:
    if isinstance(value, dict):
        return value.items()
    if isinstance(value, list | tuple):
        return enumerate(value)
    if isinstance(value, BaseModel):
        return vars(value).items()
    if is_dataclass(value):
        return ((field.name, getattr(value, field.name)) for field in fields(value))
    return ()


def _was_computed(model: BaseModel, name: str) -> bool:
    field = type(model).model_fields.get(name)
    if field is None or name in model.model_fields_set or not is_computed(field.default_factory):
        return False
    value = getattr(model, name)
    if isinstance(value, Hashable):
        return True
    # The program may have added to a list since, which is then part of the job.
    first, second = (field.get_default(call_default_factory=True, validated_data=vars(model)) for _ in range(2))
    return bool(value == first or first != second)
