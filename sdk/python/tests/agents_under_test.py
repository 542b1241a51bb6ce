"""Each framework's agent behind one interface. `start` and `resume` return "finished", "paused" or "stopped"."""

import asyncio
import secrets

import agents
import openai
import pydantic_ai
from langchain.agents import create_agent
from langchain_core.tools import BaseTool, tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from pydantic_ai.messages import ModelMessagesTypeAdapter
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

import toolgate.langchain
import toolgate.openai_agents
import toolgate.pydantic_ai
from toolgate import CallError


def chat_model(model):
    return ChatOpenAI(model="scripted", base_url=model.url, api_key="none")


def pydantic_model(model):
    return OpenAIChatModel("scripted", provider=OpenAIProvider(base_url=model.url, api_key="none"))


def agents_model(model):
    return agents.OpenAIChatCompletionsModel("scripted", openai.AsyncOpenAI(base_url=model.url, api_key="none"))


class LangChain:
    hosted_tools = staticmethod(toolgate.langchain.hosted_tools)

    def __init__(self, gate, model, run, tools, **options):
        self.thread = {"configurable": {"thread_id": run}}
        self.graph = self.build(chat_model(model), tools, **options)

    def build(self, model, tools, middleware=()):
        middleware = [toolgate.langchain.ToolgateMiddleware(), *middleware]
        return create_agent(model, tools, middleware=middleware, checkpointer=InMemorySaver())

    def start(self):
        return self.play({"messages": [("user", "go")]})

    def resume(self):
        return self.play(None)

    def play(self, given):
        try:
            state = self.invoke(given)
        except CallError:
            return "stopped"
        if "__interrupt__" in state:
            return "paused"
        return "stopped" if toolgate.langchain.stop_of(state["messages"]) else "finished"

    def invoke(self, given):
        return self.graph.invoke(given, self.thread)


class LangGraph(LangChain):
    def build(self, model, tools, **options):
        tools = [each if isinstance(each, BaseTool) else tool(each) for each in tools]
        graph = StateGraph(MessagesState)
        graph.add_node("model", lambda state: {"messages": [model.bind_tools(tools).invoke(state["messages"])]})
        graph.add_node("tools", toolgate.langchain.tool_node(tools, **options))
        graph.add_edge(START, "model")
        graph.add_conditional_edges("model", tools_condition)
        graph.add_edge("tools", "model")
        return graph.compile(checkpointer=InMemorySaver())


class AsyncLangGraph(LangGraph):
    def invoke(self, given):
        return asyncio.run(self.graph.ainvoke(given, self.thread))


class OpenAIAgents:
    hosted_tools = staticmethod(toolgate.openai_agents.hosted_tools)

    def __init__(self, gate, model, run, tools, **options):
        tools = [each if isinstance(each, agents.FunctionTool) else agents.function_tool(each) for each in tools]
        self.agent = toolgate.openai_agents.with_toolgate(agents.Agent("shop", tools=tools, **options))
        self.gate, self.model, self.run = gate, model, run
        model.call_id = lambda _: "call_" + secrets.token_hex(8)  # the framework refuses an id that is used twice

    def start(self):
        return asyncio.run(self.play("go"))

    def resume(self, **options):
        async def resume():
            state = await agents.RunState.from_string(self.agent, self.result.to_state().to_string())
            for interruption in state.get_interruptions():
                state.approve(interruption, **options)
            return await self.play(state)

        return asyncio.run(resume())

    async def play(self, given):
        with self.gate.run(self.run):
            config = agents.RunConfig(model=agents_model(self.model))
            self.result = await agents.Runner.run(self.agent, given, run_config=config)
        if self.result.interruptions:
            return "paused"
        if isinstance(self.result.final_output, toolgate.openai_agents.Stop):
            assert self.result.final_output.error.id
            return "stopped"
        return "finished"


class PydanticAI:
    hosted_tools = staticmethod(toolgate.pydantic_ai.hosted_tools)

    def __init__(self, gate, model, run, tools, capabilities=(), **options):
        outputs = [str, pydantic_ai.DeferredToolRequests]
        capabilities = [toolgate.pydantic_ai.ToolgateCapability(), *capabilities]
        self.agent = pydantic_ai.Agent(output_type=outputs, tools=tools, capabilities=capabilities, **options)
        self.model, self.run = model, run

    def start(self, **options):
        return self.play("go", conversation_id=self.run, **options)

    def resume(self):
        history = ModelMessagesTypeAdapter.validate_json(self.result.all_messages_json())
        approved = self.result.output.build_results(approve_all=True)
        return self.play(None, message_history=history, deferred_tool_results=approved)

    def play(self, prompt, **options):
        try:
            self.result = asyncio.run(self.agent.run(prompt, model=pydantic_model(self.model), **options))
        except pydantic_ai.RunCancelled as cancelled:
            assert toolgate.pydantic_ai.stop_of(cancelled.all_messages()).id
            return "stopped"
        if isinstance(self.result.output, pydantic_ai.DeferredToolRequests):
            return "paused"
        assert toolgate.pydantic_ai.stop_of(self.result.all_messages()) is None
        return "finished"
