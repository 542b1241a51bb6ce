import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Command, interrupt, MemorySaver, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { toolsCondition } from "@langchain/langgraph/prebuilt";
import { ChatOpenAI } from "@langchain/openai";
import { createAgent, tool, toolRetryMiddleware } from "langchain";
import { CallError } from "toolgate-client";
import { hostedTools, stopOf, toolNode, withToolgate } from "toolgate-client/langchain";
import { gate, schema, scriptedModel, server, testAdapter } from "./adapters.js";
import { counted, newName } from "./rig.js";

const START_INPUT = { messages: [{ role: "user", content: "Go." }] };

function chat(model) {
  return new ChatOpenAI({ model: "scripted", apiKey: "none", configuration: { baseURL: model.url }, maxRetries: 0 });
}

async function toolsOf({ functions, hosted = [] }) {
  const own = functions.map((guarded) =>
    tool(guarded, { name: guarded.name, description: "Refunds.", schema: guarded.schema ?? schema }),
  );
  return hosted.length > 0 ? [...own, ...(await hostedTools(gate, hosted))] : own;
}

async function agentOf(options) {
  const { model, middleware } = options;
  const tools = await toolsOf(options);
  return createAgent(withToolgate(gate, { model: chat(model), tools, middleware, checkpointer: new MemorySaver() }));
}

async function graphOf(options) {
  const node = toolNode(gate, await toolsOf(options));
  const model = chat(options.model).bindTools(node.tools);
  return new StateGraph(MessagesAnnotation)
    .addNode("model", async ({ messages }) => ({ messages: [await model.invoke(messages)] }))
    .addNode("tools", node)
    .addEdge(START, "model")
    .addConditionalEdges("model", toolsCondition)
    .addEdge("tools", "model")
    .compile({ checkpointer: new MemorySaver() });
}

async function step(graph, config, input = START_INPUT) {
  try {
    const state = await graph.invoke(input, config);
    const resume = state.__interrupt__ && (() => step(graph, config, new Command({ resume: true })));
    return { stop: stopOf(state.messages), resume };
  } catch (error) {
    if (error instanceof CallError) return { stop: error };
    throw error;
  }
}

for (const [name, build] of Object.entries({ LangChain: agentOf, LangGraph: graphOf })) {
  describe(name, () => {
    async function converse(options) {
      const { run = newName(), signal } = options;
      return step(await build(options), { configurable: { thread_id: run }, signal });
    }
    const openStream = async (options) =>
      (await build(options)).stream(START_INPUT, { configurable: { thread_id: "t" } });
    // LangGraph's own node skips a call whose id has a result anywhere in the transcript.
    testAdapter(converse, openStream, { takesSameIds: name === "LangChain" });

    test("a turn that is run again from its checkpoint is replayed", async () => {
      const refund = counted(gate, () => "paid", { twins: "allow" });
      const model = await scriptedModel([[refund.name, { amount: 5 }]]);
      const graph = await build({ model, functions: [refund] });
      const config = { configurable: { thread_id: newName() } };
      await step(graph, config);
      const history = graph.graph?.getStateHistory(config) ?? graph.getStateHistory(config);
      for await (const state of history) {
        if (state.next.includes("tools")) await step(graph, state.config, null);
      }
      assert.deepEqual([model.requests.length, model.results(), refund.runs], [3, ["paid"], 1]);
    });

    test("resuming too early repeats no earlier write", async () => {
      const pay = counted(gate, undefined, { approval: "args.amount > 9" });
      const settle = async () => [await pay({ amount: 5 }), await pay({ amount: 1 }), await pay({ amount: 10 })];
      const model = await scriptedModel([["settle", { amount: 16 }]]);
      const run = newName();
      const { resume } = await converse({ model, functions: [settle], run });
      assert.ok((await resume()).resume);
      assert.equal(pay.runs, 2);
      await server.decide("approve", run);
      assert.deepEqual([(await resume()).resume, pay.runs], [undefined, 3]);
    });

    test("a pause lets the turn's other writes end", async () => {
      const run = newName();
      const outlastThePause = () => server.call({ run, code: "awaiting_approval" }).then(() => sleep(200));
      const refund = counted(gate, outlastThePause, { approval: "args.amount > 9" });
      const model = await scriptedModel([5, 10].map((amount) => [refund.name, { amount }]));
      assert.ok((await converse({ model, functions: [refund], run })).resume);
      assert.equal((await server.calls({ run, status: "succeeded" })).length, 1);
    });

    test("a function that pauses is run again only if it says that it pauses first", async () => {
      for (const pausesFirst of [true, false]) {
        const refund = counted(gate, () => `sure: ${interrupt("Sure?")}`, { pausesFirst });
        const model = await scriptedModel([[refund.name, { amount: 5 }]]);
        const { resume } = await converse({ model, functions: [refund] });
        const { stop } = await resume();
        assert.equal(refund.runs, pausesFirst ? 2 : 1);
        assert.match(stop?.message ?? model.results()[0], pausesFirst ? /^sure: true$/ : /^(REPLAN|STOP): /);
      }
    });
  });
}

test("LangChain's own retries repeat nothing", async () => {
  const refund = counted(gate, undefined, { twins: "allow" });
  let tries = 0;
  const flaky = async (args) => {
    const result = await refund(args);
    if (++tries < 3) throw new Error("a later step failed");
    return result;
  };
  const model = await scriptedModel([["flaky", { amount: 5 }]]);
  const agent = await agentOf({ model, functions: [flaky], middleware: [toolRetryMiddleware({ initialDelayMs: 1 })] });
  await step(agent, { configurable: { thread_id: newName() } });
  assert.deepEqual([tries, refund.runs, model.results()], [3, 1, ["done"]]);
});

test("in strict mode, repeat_of is required and may be null", async () => {
  const refund = counted(gate);
  const [adapted] = toolNode(gate, await toolsOf({ functions: [refund] }), { strict: true }).tools;
  assert.ok(adapted.schema.required.includes("repeat_of"));
  assert.deepEqual(adapted.schema.properties.repeat_of.type, ["string", "null"]);
});

test("a tool's schema that no validator would take keeps no function from running", async () => {
  const refund = counted(gate);
  const pair = { type: "array", items: [{ type: "string" }], required: true, description: null };
  refund.schema = { type: "object", properties: { pair, next: { $ref: "#" }, amount: { type: "number" } } };
  const model = await scriptedModel([[refund.name, { amount: 5 }]]);
  await step(await agentOf({ model, functions: [refund] }), { configurable: { thread_id: newName() } });
  assert.equal(refund.runs, 1);
});
