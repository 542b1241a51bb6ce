"""The adapter for LangChain and LangGraph.

agent = create_agent(model, tools, middleware=[ToolgateMiddleware()])
graph.add_node("tools", tool_node(tools))
"""

from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from langchain.agents.middleware import AgentMiddleware, AgentState, hook_config
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.runnables import Runnable, RunnableLambda
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import Runtime
from langgraph.types import Command, interrupt

from ._errors import CallError
from ._gateway import Gateway
from ._scope import ToolCall

__all__ = ["ToolgateMiddleware", "hosted_tools", "stop_of", "tool_node"]

_Output = ToolMessage | Command[Any]


class ToolgateMiddleware(AgentMiddleware):
    """Gives an agent's guarded calls their run and key, pauses for approval, and ends the loop on `stop`."""

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Output]) -> _Output:
        while True:
            attempt = _Attempt(request)
            with attempt.running():
                attempt.output = handler(request)
            if not attempt.pause_for_approval():
                return attempt.for_model()

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Output]]
    ) -> _Output:
        while True:
            attempt = _Attempt(request)
            with attempt.running():
                attempt.output = await handler(request)
            if not attempt.pause_for_approval():
                return attempt.for_model()

    @hook_config(can_jump_to=["end"])
    def before_model(self, state: AgentState[Any], runtime: Runtime[None]) -> dict[str, Any] | None:
        # Ending here, and not in the tool, lets the turn's other calls finish and leaves the transcript whole.
        return {"jump_to": "end"} if stop_of(state["messages"]) else None


def tool_node(tools: Sequence[BaseTool | Callable[..., Any]], **options: Any) -> Runnable[Any, Any]:
    """Stands in for `ToolNode`. It acts as the middleware does, but ends the graph on `stop` by raising `CallError`."""
    middleware = ToolgateMiddleware()
    node = ToolNode(
        tools, wrap_tool_call=middleware.wrap_tool_call, awrap_tool_call=middleware.awrap_tool_call, **options
    )
    # It raises after the node, where `handle_tool_errors` can't catch it and the turn's other calls have ended.
    return node | RunnableLambda(_raise_on_stop)


def hosted_tools(gate: Gateway, names: Collection[str] | None = None) -> list[BaseTool]:
    """Returns the gateway's own tools, for an agent or a node that has the adapter."""
    return [
        StructuredTool(
            name=tool.name,
            description=tool.description,
            args_schema=tool.input_schema,
            func=tool.call_for_model,
            coroutine=tool.acall_for_model,
        )
        for tool in gate.tools(names)
    ]


def stop_of(messages: Sequence[object]) -> CallError | None:
    """Returns the `stop` among the tool results that end a transcript, if there is one."""
    for message in reversed(messages):
        if not isinstance(message, ToolMessage):
            break
        answer = message.artifact.get("toolgate") if isinstance(message.artifact, dict) else None
        if answer and answer["next"] == "stop":
            return CallError(answer)
    return None


def _raise_on_stop(update: object) -> object:
    """Looks through a node's update, in which messages and commands are nested in lists and dicts."""
    if isinstance(update, list | dict):
        for part in update.values() if isinstance(update, dict) else update:
            _raise_on_stop(part)
    stop = stop_of([update])
    if stop is not None:
        raise stop
    return update


class _Attempt:
    """One run of a tool for a model's call. It is run again after a pause."""

    output: _Output

    def __init__(self, request: ToolCallRequest) -> None:
        thread = request.runtime.config.get("configurable", {}).get("thread_id")
        self._name = request.tool_call["name"]
        self._call = ToolCall(request.tool_call["id"], _message_id(request), None if thread is None else str(thread))
        self._error: CallError | None = None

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

    def pause_for_approval(self) -> bool:
        """Pauses the graph if the call awaits approval. Returns true if it was resumed with a value, to ask again."""
        if self._error is None or not self._error.awaits_approval:
            return False
        interrupt({"toolgate": self._error.answer})
        return True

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
