"""What LangChain's and LangGraph's agents share."""

import sqlite3
from typing import Any

from harness import GUARDED, MODEL_URL, STATE_DIR, serve
from langchain_core.runnables import RunnableConfig
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command
from pydantic import SecretStr

from toolgate import CallError
from toolgate.langchain import stop_of

model = ChatOpenAI(model="scripted", base_url=MODEL_URL, api_key=SecretStr("none"))
checkpointer = SqliteSaver(sqlite3.connect(STATE_DIR / "checkpoints.db", check_same_thread=False))


def serve_graph(graph: CompiledStateGraph[Any, Any, Any, Any]) -> None:
    def thread(run: str) -> RunnableConfig:
        return {"configurable": {"thread_id": run}}

    def invoke(run: str, given: Any) -> str:
        try:
            state = graph.invoke(given, thread(run), durability="sync")
        except CallError:
            return "stopped"
        if "__interrupt__" in state:
            return "paused"
        return "stopped" if stop_of(state["messages"]) else "finished"

    def start(run: str) -> str:
        return invoke(run, {"messages": [("user", run)]})

    def resume(run: str) -> str:
        saved = graph.get_state(thread(run))
        if saved.interrupts and not GUARDED:
            return invoke(run, Command(resume={"decisions": [{"type": "approve"}]}))
        return invoke(run, None) if saved.next else start(run)

    serve(start, resume)
