"""An agent of Pydantic AI. The framework has no store on disk, so its messages are saved before each step."""

import asyncio
from typing import Any

from harness import APPROVAL_OVER, GUARDED, MODEL_URL, STATE_DIR, gate, refund, serve
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, FunctionToolset, RunCancelled
from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelResponse
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from toolgate.pydantic_ai import ToolgateCapability

model = OpenAIChatModel("scripted", provider=OpenAIProvider(base_url=MODEL_URL, api_key="none"))
outputs: list[Any] = [str, DeferredToolRequests]
if GUARDED:
    agent = Agent(model, output_type=outputs, tools=[gate.tool(refund)], capabilities=[ToolgateCapability()])
else:
    tools = FunctionToolset([refund]).approval_required(lambda ctx, tool, args: args["amount"] > APPROVAL_OVER)
    agent = Agent(model, output_type=outputs, toolsets=[tools])


async def play(run: str, prompt: str | None, **saved: Any) -> str:
    try:
        async with agent.iter(prompt, conversation_id=run, **saved) as steps:
            async for _ in steps:
                (STATE_DIR / run).write_bytes(ModelMessagesTypeAdapter.dump_json(steps.all_messages()))
    except RunCancelled as cancelled:
        (STATE_DIR / run).write_bytes(ModelMessagesTypeAdapter.dump_json(cancelled.all_messages()))
        return "stopped"
    return "paused" if steps.result and isinstance(steps.result.output, DeferredToolRequests) else "finished"


async def resume(run: str) -> str:
    history = ModelMessagesTypeAdapter.validate_json((STATE_DIR / run).read_bytes())
    if not isinstance(history[-1], ModelResponse):
        return await play(run, run, message_history=history)
    approved = DeferredToolResults(approvals={call.tool_call_id: True for call in history[-1].tool_calls})
    return await play(run, None, message_history=history, deferred_tool_results=approved)


with asyncio.Runner() as loop:
    serve(lambda run: loop.run(play(run, run)), lambda run: loop.run(resume(run)))
