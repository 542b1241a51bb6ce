"""A LangGraph graph of a model and a tool node, with checkpoints in SQLite."""

from typing import Any

from graphs import checkpointer, model, serve_graph
from harness import APPROVAL_OVER, GUARDED, gate, refund
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import interrupt

from toolgate.langchain import tool_node


@tool("refund")
def refund_once_approved(order_id: str, amount: int) -> Any:
    """Refunds part of an order."""
    if amount > APPROVAL_OVER:
        interrupt("Approve this refund?")
    return refund(order_id, amount)


tools = [tool(gate.tool(refund)) if GUARDED else refund_once_approved]


def ask_model(state: MessagesState) -> MessagesState:
    return {"messages": [model.bind_tools(tools).invoke(state["messages"])]}


graph = StateGraph(MessagesState)
graph.add_node("model", ask_model)
graph.add_node("tools", tool_node(tools) if GUARDED else ToolNode(tools))
graph.add_edge(START, "model")
graph.add_conditional_edges("model", tools_condition)
graph.add_edge("tools", "model")

serve_graph(graph.compile(checkpointer=checkpointer))
