"""The adapter for Pydantic AI.

agent = Agent(model, tools=tools, capabilities=[ToolgateCapability()])
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic_ai import ApprovalRequired, RunContext, Tool, ToolDefinition, ToolReturn
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering, WrapToolExecuteHandler
from pydantic_ai.exceptions import ToolFailed, ToolFailedError
from pydantic_ai.messages import ModelMessage, ModelResponse, ToolCallPart, ToolReturnPart
from pydantic_ai.models import ModelRequestContext

from ._errors import CallError
from ._gateway import Gateway
from ._model_input import ModelInput, members_as_json
from ._scope import ToolCall

__all__ = ["ToolgateCapability", "hosted_tools", "stop_of"]


@dataclass
class ToolgateCapability(AbstractCapability[Any]):
    """Gives an agent's guarded calls their run and key, pauses for approval, and cancels the run on `stop`."""

    _stopped: bool = field(default=False, init=False)
    _inputs: dict[str, ModelInput] = field(default_factory=dict, init=False)
    """By the id of each call of this run."""

    def get_ordering(self) -> CapabilityOrdering:
        # Each run of a tool must pass through here, so that its writes are replayed if another capability retries it.
        return CapabilityOrdering(position="innermost")

    async def for_run(self, ctx: RunContext[Any]) -> "ToolgateCapability":
        return replace(self)

    # Of all capabilities' hooks, these two are nearest to the tool's schema.

    async def before_tool_validate(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: str | dict[str, Any]
    ) -> str | dict[str, Any]:
        written = replace(call, args=args).args_as_dict()
        self._inputs[call.tool_call_id] = ModelInput(call.tool_name, members_as_json(written))
        return args

    async def after_tool_validate(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: dict[str, Any]
    ) -> dict[str, Any]:
        self._inputs[call.tool_call_id] = replace(self._inputs[call.tool_call_id], parsed=members_as_json(args))
        return args

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: WrapToolExecuteHandler,
    ) -> Any:
        tool_call = ToolCall(call.tool_call_id, _response_time(ctx), ctx.conversation_id, ctx.user_id)
        tool_call.input = self._inputs.get(call.tool_call_id)
        try:
            with tool_call.running():
                result = await handler(args)
        except CallError as error:
            if error.awaits_approval:
                raise ApprovalRequired({"toolgate": error.answer}) from error
            if error.next == "stop":
                self._stopped = True
                raise ToolFailedError(_stop_part(call, error)) from error
            raise ToolFailed(error.message) from error
        return _with_warning(result, tool_call.warning) if tool_call.warning else result

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        # Cancelling in the tool would cut off the turn's other calls, and keep our message out of the history.
        if self._stopped or _resumes_a_stopped_turn(ctx):
            ctx.cancel()
        return request_context


def hosted_tools(gate: Gateway, names: Collection[str] | None = None) -> list[Tool[Any]]:
    """Returns the gateway's own tools, for an agent that has the capability."""
    return [
        Tool.from_schema(tool.acall_for_model, tool.name, tool.description, tool.input_schema)
        for tool in gate.tools(names)
    ]


def stop_of(messages: Sequence[ModelMessage]) -> CallError | None:
    """Returns the `stop` among the tool results that end a history, such as a `RunCancelled`'s `all_messages()`."""
    for part in _last_failures(messages):
        if isinstance(part.metadata, dict) and "toolgate" in part.metadata:
            return CallError(part.metadata["toolgate"])
    return None


def _stop_part(call: ToolCallPart, error: CallError) -> ToolReturnPart:
    """Is what `ToolFailed` would put in the history, with the answer in metadata that the model does not see."""
    return ToolReturnPart(
        call.tool_name,
        error.message,
        call.tool_call_id,
        tool_kind=call.tool_kind,
        ui_visibility=call.ui_visibility,
        outcome="failed",
        metadata={"toolgate": error.answer},
    )


def _resumes_a_stopped_turn(ctx: RunContext[Any]) -> bool:
    """A turn that has a stop and a pause goes on in another run, whose history may have lost its metadata."""
    if ctx.prompt is not None:
        return False
    return any(str(part.content).startswith("STOP: ") for part in _last_failures(ctx.messages))


def _last_failures(messages: Sequence[ModelMessage]) -> Iterator[ToolReturnPart]:
    for message in reversed(messages):
        if isinstance(message, ModelResponse):
            break
        for part in message.parts:
            if isinstance(part, ToolReturnPart) and part.outcome == "failed":
                yield part


def _response_time(ctx: RunContext[Any]) -> str | None:
    """Names the model's turn. Unlike `run_id` and `run_step`, this is the same in the run that resumes it."""
    for message in reversed(ctx.messages):
        if isinstance(message, ModelResponse):
            return str(message.timestamp.timestamp())
    return None


def _with_warning(result: Any, warning: str) -> ToolReturn:
    if not isinstance(result, ToolReturn):
        return ToolReturn(result, content=warning)
    content = [result.content] if isinstance(result.content, str) else list(result.content or ())
    return replace(result, content=[*content, warning])
