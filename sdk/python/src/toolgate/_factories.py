"""Sorts a `default_factory` without calling it, since it may have an effect or read a secret."""

import typing
from dataclasses import is_dataclass
from types import CodeType

from pydantic import BaseModel


def is_computed(factory: object) -> bool:
    """Reports whether there is a factory, and only a call can tell what it makes."""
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
