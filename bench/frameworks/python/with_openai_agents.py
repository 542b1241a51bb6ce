"""An agent of the OpenAI Agents SDK, with its session in SQLite and a paused run's state in a file."""

import asyncio
from typing import Any

from agents import Agent, OpenAIChatCompletionsModel, Runner, RunState, SQLiteSession, function_tool
from harness import APPROVAL_OVER, GUARDED, MODEL_URL, STATE_DIR, gate, refund, serve
from openai import AsyncOpenAI

from toolgate.openai_agents import Stop, with_toolgate


async def is_large(context: object, arguments: dict[str, Any], call_id: str) -> bool:
    return bool(arguments["amount"] > APPROVAL_OVER)


model = OpenAIChatCompletionsModel("scripted", AsyncOpenAI(base_url=MODEL_URL, api_key="none"))
agent: Agent[None]
if GUARDED:
    agent = with_toolgate(Agent("shop", model=model, tools=[function_tool(gate.tool(refund))]))
else:
    agent = Agent("shop", model=model, tools=[function_tool(refund, needs_approval=is_large)])


async def play(run: str, given: str | RunState[None]) -> str:
    with gate.run(run):
        result = await Runner.run(agent, given, session=SQLiteSession(run, STATE_DIR / "sessions.db"))
    if result.interruptions:
        (STATE_DIR / run).write_text(result.to_state().to_string())
        return "paused"
    return "stopped" if isinstance(result.final_output, Stop) else "finished"


async def resume(run: str) -> str:
    if not (STATE_DIR / run).exists():  # only a paused run has a state; any other goes on from its session
        return await play(run, run)
    state: RunState[Any] = await RunState.from_string(agent, (STATE_DIR / run).read_text())
    for interruption in state.get_interruptions():
        state.approve(interruption)
    return await play(run, state)


with asyncio.Runner() as loop:
    serve(lambda run: loop.run(play(run, run)), lambda run: loop.run(resume(run)))
