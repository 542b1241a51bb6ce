"""Translates between a function's signature and JSON: its schema, its arguments and its result."""

import inspect
import math
import typing
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from types import SimpleNamespace
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, TypeAdapter, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema, to_jsonable_python

from ._errors import JSONObject, NotApplied
from ._factories import is_computed, is_literal, is_model
from ._failure import class_names

_EMPTY = inspect.Parameter.empty
_ANY: TypeAdapter[Any] = TypeAdapter(Any)

# A parameter of one of these types, or annotated with one, is filled by the framework and not by the model.
_FRAMEWORK_TYPES = {
    "RunContext",  # Pydantic AI
    "RunContextWrapper",  # OpenAI Agents
    "ToolRuntime",  # LangChain, as are the rest
    "RunnableConfig",
    "InjectedToolArg",
    "BaseCallbackManager",
    "BaseRunManager",
}


def to_json(value: object, fallback: Callable[[Any], Any] | None = None) -> Any:
    """Returns a value as plain JSON data, which is the same for equal values in any process.

    With no `fallback`, it raises `ValueError` for a value that JSON would not tell from others.
    """
    if value is None or type(value) in (str, int, bool):
        return value
    dumped = _ANY.dump_python(value, by_alias=True, round_trip=True, warnings=False)
    if fallback is None and _holds_secret(dumped):
        raise ValueError("every SecretStr is written as the same mask; pass a str, and list it in sensitive=[...]")
    return to_jsonable_python(_canonical(dumped), bytes_mode="base64", fallback=fallback)


def _holds_secret(value: object) -> bool:
    if isinstance(value, dict):
        return any(map(_holds_secret, value.values()))
    if isinstance(value, list | tuple | set | frozenset):
        return any(map(_holds_secret, value))
    return hasattr(value, "get_secret_value")


def _canonical(value: object) -> object:
    if isinstance(value, dict):
        return {name: _canonical(member) for name, member in value.items()}
    if isinstance(value, list | tuple):
        return [_canonical(item) for item in value]
    if isinstance(value, set | frozenset):  # its order changes from one process to the next
        return sorted(map(_canonical, value), key=repr)
    if isinstance(value, Decimal) and abs(value.adjusted()) < 100:  # 5, 5.0 and 5.00 are one amount
        digits = f"{value:f}"
        return digits.rstrip("0").rstrip(".") if "." in digits else digits
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, Iterator):
        raise ValueError("reading an iterator or a file would use it up")
    return value


class _SchemaOfDump(GenerateJsonSchema):
    """Describes what `to_json` writes, which has no computed fields.

    The gateway also compares calls without their defaults, so each default is written just as an argument would be.
    """

    def get_default_value(self, schema: core_schema.WithDefaultSchema) -> Any:
        factory: Any = schema.get("default_factory")
        if is_literal(factory):
            return factory()
        if is_model(factory):
            return {}  # which is all that is left of it without its own defaults
        return super().get_default_value(schema)

    def encode_default(self, dft: Any) -> Any:
        try:
            return to_json(dft)
        except ValueError:
            return super().encode_default(dft)

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JSONObject:
        described, default = super().default_schema(schema), schema.get("default")
        if isinstance(default, float) and not math.isfinite(default):  # JSON has no such number
            return {"anyOf": [described, {"const": str(default)}], "default": str(default)}
        return described

    # A time is always written as text, whatever its model's configuration says.

    def timedelta_schema(self, schema: core_schema.TimedeltaSchema) -> JSONObject:
        return {"type": "string", "format": "duration"}

    def datetime_schema(self, schema: core_schema.DatetimeSchema) -> JSONObject:
        return {"type": "string", "format": "date-time"}

    def date_schema(self, schema: core_schema.DateSchema) -> JSONObject:
        return {"type": "string", "format": "date"}

    def time_schema(self, schema: core_schema.TimeSchema) -> JSONObject:
        return {"type": "string", "format": "time"}

    def model_fields_schema(self, schema: core_schema.ModelFieldsSchema) -> JSONObject:
        return super().model_fields_schema({**schema, "computed_fields": []})

    def dataclass_args_schema(self, schema: core_schema.DataclassArgsSchema) -> JSONObject:
        return super().dataclass_args_schema({**schema, "computed_fields": []})

    def decimal_schema(self, schema: core_schema.DecimalSchema) -> JSONObject:
        return self.get_flattened_anyof([super().decimal_schema(schema), {"type": "number"}])  # a caller may pass 5


class _SchemaOfCompared(_SchemaOfDump):
    """Refuses a computed default. Only the program knows whether it is a part of the job, as an account is,
    or would just make a retry differ from its first try, as a new id would."""

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JSONObject:
        factory = schema.get("default_factory")
        if is_computed(factory):
            raise TypeError(
                f"the default_factory {getattr(factory, '__qualname__', factory)} could make a retry differ from its "
                "first try, and so run again; use a plain default, or say what the same job is with identity=[...]"
            )
        return super().default_schema(schema)


class Signature:
    """The parameters of a function that the model gives, which are all that the gateway sees."""

    def __init__(self, function: Callable[..., Any], ignore: Collection[str]) -> None:
        self.whole = inspect.signature(function)
        self._function = function
        self._name = getattr(function, "__name__", repr(function))
        self._ignore = set(ignore)
        for name in self._ignore - self.whole.parameters.keys():
            raise TypeError(f"{self._name} has no parameter {name!r} to ignore")
        for parameter in self.whole.parameters.values():
            if parameter.name == "repeat_of":
                raise TypeError(f"{self._name} can't have a parameter named repeat_of, which is toolgate's")
            if parameter.kind is parameter.VAR_POSITIONAL and parameter.name not in self._ignore:
                raise TypeError(f"{self._name} can't take *{parameter.name}, since a tool's arguments have names")

    # Annotations are read at the first call, when the classes that they name have been defined.

    @cached_property
    def _parameters(self) -> dict[str, inspect.Parameter]:
        parameters = {}
        for position, (name, parameter) in enumerate(self.whole.parameters.items()):
            annotation = self._resolve(parameter.annotation)
            is_receiver = position == 0 and name in ("self", "cls")
            if not (is_receiver or name in self._ignore or _is_framework_type(annotation)):
                parameters[name] = parameter.replace(annotation=annotation)
        return parameters

    @cached_property
    def _named(self) -> dict[str, inspect.Parameter]:
        return {name: p for name, p in self._parameters.items() if p.kind is not p.VAR_KEYWORD}

    @cached_property
    def _rest(self) -> str | None:
        """The name of the `**` parameter."""
        return next(iter(self._parameters.keys() - self._named.keys()), None)

    @cached_property
    def _model(self) -> type[BaseModel]:
        # A parameter's name is only an alias, since a field can't be called `schema` or `_id`.
        fields: dict[str, Any] = {
            _field_name(name): (Annotated[p.annotation, Field(alias=name)], ... if p.default is _EMPTY else p.default)
            for name, p in self._named.items()
        }
        config = ConfigDict(extra="allow" if self._rest else "forbid", val_json_bytes="base64")
        try:
            return create_model(self._name, __config__=config, **fields)
        except PydanticUserError as error:
            hint = "name a parameter that the model does not give in ignore=[...]"
            raise TypeError(f"{self._name} has a parameter with no JSON schema; {hint}") from error

    def schema(self, is_compared: bool) -> JSONObject:
        """Returns the JSON Schema of the arguments. `is_compared` means that a retry is known by all of them."""
        generator = _SchemaOfCompared if is_compared else _SchemaOfDump
        schema = self._model.model_json_schema(mode="serialization", schema_generator=generator)
        for name, parameter in self._named.items():
            described = schema["properties"].get(name, {})
            if "default" in described and not isinstance(parameter.default, FieldInfo):
                with suppress(ValueError):  # `arguments` does not apply a serializer that the annotation has
                    described["default"] = to_json(parameter.default)
        return schema

    def arguments(self, bound: inspect.BoundArguments) -> JSONObject:
        """Returns a call's arguments as JSON. Defaults are filled in, so that leaving one out makes no new call."""
        bound.apply_defaults()
        arguments = {}
        for name, value in self._values(bound).items():
            if isinstance(value, FieldInfo):
                value = bound.arguments[name] = self._default(name)
            try:
                arguments[name] = to_json(value)
            except ValueError as error:
                hint = "if the model does not give it, name it in ignore=[...]"
                raise TypeError(f"the argument {name} of {self._name} is not JSON ({error}); {hint}") from error
        return arguments

    def parse(self, arguments: JSONObject) -> dict[str, Any]:
        """Returns the Python values of a call's JSON arguments."""
        parsed = self._model.model_validate_json(_ANY.dump_json(arguments))
        return {name: getattr(parsed, _field_name(name)) for name in self._named} | (parsed.model_extra or {})

    def rebind(self, bound: inspect.BoundArguments, sent: JSONObject, granted: JSONObject) -> None:
        """Puts in the arguments that the gateway has repaired or approved. The others stay the caller's objects."""
        if granted == sent:
            return
        values, given = self.parse(granted), self._values(bound)
        unchanged = {name for name in sent.keys() & granted.keys() if sent[name] == granted[name]}
        # An approved value has been through its validator once, and one that converts it must not do so again.
        reparsed = self.parse({name: to_json(values[name]) for name in granted})
        for name in granted.keys() - unchanged:
            if to_json(reparsed[name]) != to_json(values[name]):
                raise NotApplied(f"a validator would change the {name} that was granted")
            if _drops_member(granted[name], to_json(values[name])):  # as the wrong model of a union would
                raise NotApplied(f"its type would drop a part of the {name} that was granted")
        values |= {name: given[name] for name in unchanged}
        for name in self._named:
            bound.arguments[name] = values.pop(name)
        if self._rest:
            bound.arguments[self._rest] = values

    def result(self, stored: Any) -> Any:
        """Returns a replayed result as the function's return type, or as it was stored if it does not fit that."""
        try:
            adapter = TypeAdapter(self._resolve(self.whole.return_annotation))
            return adapter.validate_json(_ANY.dump_json(stored), strict=False)
        except (PydanticUserError, ValidationError):
            return stored

    def _values(self, bound: inspect.BoundArguments) -> dict[str, Any]:
        named = {name: bound.arguments[name] for name in self._named}
        return named | bound.arguments[self._rest] if self._rest else named

    def _default(self, name: str) -> Any:
        field = self._model.model_fields[_field_name(name)]
        if field.is_required():
            raise TypeError(f"{self._name}() is missing the argument {name!r}")
        return field.get_default(call_default_factory=True)

    def _resolve(self, annotation: object) -> Any:
        if annotation is _EMPTY:
            return Any
        namespace = getattr(inspect.unwrap(self._function), "__globals__", {})
        holder = SimpleNamespace(__annotations__={"it": annotation})
        try:
            return typing.get_type_hints(holder, namespace, include_extras=True)["it"]
        except NameError:  # it is imported only for type checkers, or is local to a function
            return Any


def _drops_member(before: object, after: object) -> bool:
    if isinstance(before, dict) and isinstance(after, dict):
        return any(name not in after or _drops_member(member, after[name]) for name, member in before.items())
    if isinstance(before, list) and isinstance(after, list):
        return any(map(_drops_member, before, after))
    return False


def _field_name(parameter: str) -> str:
    return "parameter_" + parameter


def _is_framework_type(annotation: object) -> bool:
    origin, members = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (Annotated, typing.Union, type(int | None)):
        return any(map(_is_framework_type, members))
    kind = origin or annotation
    return not _FRAMEWORK_TYPES.isdisjoint(class_names(kind if isinstance(kind, type) else type(kind)))
