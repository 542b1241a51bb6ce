"""The adapter for the OpenAI Agents SDK.

agent = with_toolgate(Agent(name="shop", tools=tools))
with gate.run("ticket-12"):
    result = await Runner.run(agent, "Refund order o_1")

The framework does not say which turn a call is from, so only a paused call has a key. The twin rules tell a retry.
"""

import asyncio
import copy
import inspect
import json
from collections.abc import Awaitable, Callable, Collection
from typing import Any, TypeVar

from agents import Agent, FunctionTool, FunctionToolResult, RunContextWrapper, ToolsToFinalOutputResult
from agents.tool import default_tool_error_function
from agents.tool_context import ToolContext

from ._errors import CallError, JSONObject
from ._gateway import Gateway
from ._guard import Guard
from ._hosted import HostedTool
from ._lease import open_approval
from ._model_input import ModelInput, members_as_json
from ._scope import ToolCall

__all__ = ["Stop", "hosted_tools", "with_toolgate"]

_Context = TypeVar("_Context")


class Stop(str):
    """The `final_output` of a run that toolgate has ended. It is the message that the model was given."""

    error: CallError
    """The answer that ended the run, with its call's id and code."""

    def __str__(self) -> str:
        return self  # the framework passes a final output through str()


def with_toolgate(agent: Agent[_Context]) -> Agent[_Context]:
    """Returns a copy of an agent whose guarded tools answer with toolgate's messages, pause for approval, and stop."""
    behavior = agent.tool_use_behavior

    async def end_on_stop(
        context: RunContextWrapper[_Context], results: list[FunctionToolResult]
    ) -> ToolsToFinalOutputResult:
        for result in results:
            if isinstance(result.output, Stop):
                return ToolsToFinalOutputResult(True, result.output)
        if callable(behavior):
            decision: ToolsToFinalOutputResult = await _resolved(behavior(context, results))
            return decision
        final = set(behavior["stop_at_tool_names"]) if isinstance(behavior, dict) else set()
        for result in results:
            if behavior == "stop_on_first_tool" or final & {result.tool.name, result.tool.qualified_name}:
                return ToolsToFinalOutputResult(True, result.output)
        return ToolsToFinalOutputResult(False)

    tools = [_adapt(tool) if isinstance(tool, FunctionTool) else tool for tool in agent.tools]
    return agent.clone(tools=tools, tool_use_behavior=end_on_stop)


def hosted_tools(gate: Gateway, names: Collection[str] | None = None) -> list[FunctionTool]:
    """Returns the gateway's own tools, for an agent that goes through `with_toolgate`."""
    return [_hosted(tool) for tool in gate.tools(names)]


def _adapt(tool: FunctionTool) -> FunctionTool:
    function: Any = getattr(tool, "__wrapped__", None)
    if hasattr(function, "__toolgate__"):
        return _adapt_guarded(tool, function)
    # The framework checks the arguments for a rule of approval only while a tool has its own invoker.
    return tool if function is None or callable(tool.needs_approval) else _adapt_unguarded(tool)


def _adapt_unguarded(tool: FunctionTool) -> FunctionTool:
    """Adapts a tool that may call guarded functions. If it handles their errors itself, its own output stands."""

    async def invoke(context: ToolContext[Any], text: str) -> Any:
        call = _tool_call(context)
        with call.running():
            output = await tool.on_invoke_tool(context, text)
        if call.error is None or not isinstance(output, str):
            return output
        return _message(call.error) if output == default_tool_error_function(context, call.error) else output

    adapted = copy.copy(tool)
    adapted.on_invoke_tool = invoke
    return adapted


def _adapt_guarded(tool: FunctionTool, function: Any) -> FunctionTool:
    guard: Guard = function.__toolgate__
    # Another decorator around the guard's has its attribute too, and may change the arguments.
    is_direct = function.__wrapped__ is guard.function

    def input_of(arguments: JSONObject | None) -> ModelInput | None:
        if arguments is None or not is_direct:
            return None
        return ModelInput(tool.name, members_as_json(arguments), function=guard.name)

    async def invoke(context: ToolContext[Any], text: str) -> Any:
        call = _tool_call(context)
        call.input = input_of(_object_in(text))
        return await _for_model(call, lambda: tool.on_invoke_tool(context, text))

    async def needs_approval(context: RunContextWrapper[Any], arguments: JSONObject, call_id: str) -> bool:
        if tool.needs_approval is True:
            return True
        # The call that follows must be equal to the one that was approved, with its defaults filled in.
        normal = guard.normalize(arguments)
        if normal is None:
            return callable(tool.needs_approval)  # as in the framework, a rule is never shown invalid arguments
        if callable(tool.needs_approval) and await _resolved(tool.needs_approval(context, normal, call_id)):
            return True
        with ToolCall(call_id, _pause_of(context), input=input_of(arguments)).running():
            request = guard.request(normal, arguments.get("repeat_of"))
        return await asyncio.to_thread(open_approval, guard.transport, request)

    adapted = copy.copy(tool)
    adapted.on_invoke_tool, adapted.needs_approval = invoke, needs_approval
    return adapted


def _hosted(tool: HostedTool) -> FunctionTool:
    async def invoke(context: ToolContext[Any], text: str) -> Any:
        arguments = _object_in(text)
        if arguments is None:
            return f"REPLAN: {tool.name} was not run, because its arguments are not a JSON object."
        return await _for_model(_tool_call(context), lambda: tool.acall_for_model(**arguments))

    async def needs_approval(context: RunContextWrapper[Any], arguments: JSONObject, call_id: str) -> bool:
        with ToolCall(call_id, _pause_of(context)).running():
            return await asyncio.to_thread(tool.open_approval, arguments)

    return FunctionTool(
        tool.name, tool.description, tool.input_schema, invoke, strict_json_schema=False, needs_approval=needs_approval
    )


def _object_in(text: str) -> JSONObject | None:
    try:
        return dict(json.loads(text or "{}"))
    except (ValueError, TypeError):
        return None


def _tool_call(context: ToolContext[Any]) -> ToolCall:
    """Gives a call that was paused a key, which finds its result however often its saved state is resumed."""
    is_always_approved = context.is_tool_approved(context.tool_name, "the id of no call")
    was_paused = context.is_tool_approved(context.tool_name, context.tool_call_id) and not is_always_approved
    return ToolCall(context.tool_call_id, _pause_of(context) if was_paused else None)


def _pause_of(context: RunContextWrapper[Any]) -> str:
    """Stands in for the turn. The counts start again with each message of the user's, so no other call has a key."""
    return f"{context.usage.requests}/{context.usage.total_tokens}"


async def _for_model(call: ToolCall, invoke: Callable[[], Awaitable[Any]]) -> Any:
    """Runs a tool, and returns toolgate's message in place of the framework's own text for an exception."""
    output = None
    try:
        with call.running():
            output = await invoke()
    except CallError as error:
        call.error = error
    if call.error is not None:
        return _message(call.error)
    return f"{output}\n\n{call.warning}" if call.warning else output


def _message(error: CallError) -> str:
    if error.next != "stop":
        return error.message
    stop = Stop(error.message)
    stop.error = error
    return stop


async def _resolved(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value
