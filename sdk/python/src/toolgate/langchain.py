"""The adapter for LangChain and LangGraph.

agent = create_agent(model, tools, middleware=[ToolgateMiddleware()])
graph.add_node("tools", tool_node(tools))
"""

from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from langchain.agents.middleware import AgentMiddleware, AgentState, hook_config
from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.runnables import Runnable, RunnableLambda
from langchain_core.tools import BaseTool
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import Runtime
from langgraph.types import Command, interrupt
from pydantic import PrivateAttr

from ._errors import CallError, JSONObject, awaits_approval
from ._gateway import Gateway
from ._hosted import HostedTool
from ._model_input import ModelInput, members_as_json
from ._scope import ToolCall

__all__ = ["ToolgateMiddleware", "hosted_tools", "stop_of", "tool_node"]

_Output = ToolMessage | Command[Any]
_Handler = Callable[[ToolCallRequest], _Output]
_AsyncHandler = Callable[[ToolCallRequest], Awaitable[_Output]]


class ToolgateMiddleware(AgentMiddleware):
    """Gives an agent's guarded calls their run and key, pauses for approval, and ends the loop on `stop`."""

    def wrap_tool_call(self, request: ToolCallRequest, handler: _Handler) -> _Output:
        output = _run_tool(request, handler)
        _pause_for_approval(output)
        return output

    async def awrap_tool_call(self, request: ToolCallRequest, handler: _AsyncHandler) -> _Output:
        output = await _run_tool_async(request, handler)
        _pause_for_approval(output)
        return output

    @hook_config(can_jump_to=["end"])
    def before_model(self, state: AgentState[Any], runtime: Runtime[None]) -> dict[str, Any] | None:
        # Ending here, and not in the tool, lets the turn's other calls finish and leaves the transcript whole.
        return {"jump_to": "end"} if stop_of(state["messages"]) else None


def tool_node(tools: Sequence[BaseTool | Callable[..., Any]], **options: Any) -> Runnable[Any, Any]:
    """Stands in for `ToolNode`. It acts as the middleware does, but ends the graph on `stop` by raising `CallError`."""
    node = ToolNode(tools, wrap_tool_call=_run_tool, awrap_tool_call=_run_tool_async, **options)
    # A pause or an error inside the node would cut off the turn's other calls, and leave their writes unknown.
    return node | RunnableLambda(_pause_or_stop)


def hosted_tools(gate: Gateway, names: Collection[str] | None = None) -> list[BaseTool]:
    """Returns the gateway's own tools, for an agent or a node that has the adapter."""
    return [_Hosted.of(tool) for tool in gate.tools(names)]


def stop_of(messages: Sequence[object]) -> CallError | None:
    """Returns the `stop` among the tool results that end a transcript, if there is one."""
    for message in reversed(messages):
        if not isinstance(message, ToolMessage):
            break
        answer = _answer_in(message)
        if answer and answer["next"] == "stop":
            return CallError(answer)
    return None


class _Hosted(BaseTool):
    """Unlike `StructuredTool`, it passes on an argument of any name, such as `config`."""

    _tool: HostedTool = PrivateAttr()

    @classmethod
    def of(cls, tool: HostedTool) -> "_Hosted":
        hosted = cls(name=tool.name, description=tool.description, args_schema=tool.input_schema)
        hosted._tool = tool
        return hosted

    def _run(self, /, **arguments: Any) -> str:
        return self._tool.call_for_model(**arguments)

    async def _arun(self, /, **arguments: Any) -> str:
        return await self._tool.acall_for_model(**arguments)


def _run_tool(request: ToolCallRequest, handler: _Handler) -> _Output:
    run = _ToolRun(request)
    with run.running():
        run.output = handler(run.request)
    return run.for_model()


async def _run_tool_async(request: ToolCallRequest, handler: _AsyncHandler) -> _Output:
    run = _ToolRun(request)
    with run.running():
        run.output = await handler(run.request)
    return run.for_model()


def _answer_in(output: object) -> JSONObject | None:
    """Returns the gateway's answer in the result of a call that did not succeed."""
    if isinstance(output, ToolMessage) and isinstance(output.artifact, dict):
        return output.artifact.get("toolgate")
    return None


def _pause_for_approval(output: object) -> None:
    answer = _answer_in(output)
    # `interrupt` returns once for each earlier resume. The gateway has been asked since, so the call still waits.
    while answer and awaits_approval(answer):
        interrupt({"toolgate": answer})


def _pause_or_stop(update: object) -> object:
    outputs = list(_outputs_in(update))
    for output in outputs:
        _pause_for_approval(output)
    stop = stop_of([output for output in outputs if isinstance(output, ToolMessage)])
    if stop is not None:
        raise stop
    return update


def _outputs_in(update: object) -> Iterator[object]:
    """Looks through a node's update, in which messages and commands are nested in lists and dicts."""
    if isinstance(update, list | dict):
        for part in update.values() if isinstance(update, dict) else update:
            yield from _outputs_in(part)
    else:
        yield update


class _ToolRun(BaseCallbackHandler):
    """A model's call, on its way through the tool and any middleware between."""

    run_inline = True
    output: _Output

    def __init__(self, request: ToolCallRequest) -> None:
        thread = request.runtime.config.get("configurable", {}).get("thread_id")
        self._name = request.tool_call["name"]
        self._call = ToolCall(request.tool_call["id"], _message_id(request), None if thread is None else str(thread))
        self._error: CallError | None = None
        self._written: JSONObject | None = None
        self.request = request if request.tool is None else request.override(tool=self._watched(request.tool))

    def _watched(self, tool: BaseTool) -> BaseTool:
        own = tool.callbacks.handlers if isinstance(tool.callbacks, BaseCallbackManager) else tool.callbacks or []

        def parse_input(given: str | JSONObject, call_id: str | None) -> str | JSONObject:
            parsed = tool._parse_input(given, call_id)
            if isinstance(parsed, dict) and self._written is not None:
                self._note_input(self._written, set(given), parsed)
            return parsed

        # LangChain has no public way to see what a tool's schema makes of the arguments.
        return tool.model_copy(update={"callbacks": [*own, self], "_parse_input": parse_input})

    def _note_input(self, written: JSONObject, given: set[str], parsed: JSONObject) -> None:
        injected = given - written.keys()  # these are the program's, and not the schema's
        made = {name: value for name, value in parsed.items() if name not in injected}
        self._call.input = ModelInput(self._name, members_as_json(written), members_as_json(made))

    def on_tool_start(self, *_: Any, inputs: JSONObject | None = None, **__: Any) -> None:
        """Other middleware may have changed the arguments, and may retry the tool, whose writes must be replayed."""
        self._call.start_again()
        self._written = inputs

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            with self._call.running():
                yield
        except CallError as error:
            self._error = error
        else:
            if isinstance(self.output, ToolMessage) and self.output.status == "error":  # `handle_tool_errors` took it
                self._error = self._call.error

    def for_model(self) -> _Output:
        if self._error is not None:
            return ToolMessage(
                self._error.message,
                name=self._name,
                tool_call_id=self._call.id,
                status="error",
                artifact={"toolgate": self._error.answer},
            )
        if self._call.warning and isinstance(self.output, ToolMessage):
            content, warning = self.output.content, self._call.warning
            self.output.content = (
                f"{content}\n\n{warning}" if isinstance(content, str) else [*content, {"type": "text", "text": warning}]
            )
        return self.output


def _message_id(request: ToolCallRequest) -> str | None:
    """Returns the id of the model's message that holds the call."""
    state = request.state
    messages = state.get("messages", ()) if isinstance(state, dict) else getattr(state, "messages", state)
    for message in reversed(messages) if isinstance(messages, Sequence) else ():
        if isinstance(message, AIMessage):
            holds_call = any(call["id"] == request.tool_call["id"] for call in message.tool_calls)
            return message.id if holds_call else None
    return None
