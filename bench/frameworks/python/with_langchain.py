"""An agent made by LangChain's `create_agent`, with checkpoints in SQLite."""

from graphs import checkpointer, model, serve_graph
from harness import APPROVAL_OVER, GUARDED, gate, refund
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware

from toolgate.langchain import ToolgateMiddleware

if GUARDED:
    agent = create_agent(model, [gate.tool(refund)], middleware=[ToolgateMiddleware()], checkpointer=checkpointer)
else:
    approval = HumanInTheLoopMiddleware(
        {"refund": {"allowed_decisions": ["approve"], "when": lambda r: r.tool_call["args"]["amount"] > APPROVAL_OVER}}
    )
    agent = create_agent(model, [refund], middleware=[approval], checkpointer=checkpointer)

serve_graph(agent)
