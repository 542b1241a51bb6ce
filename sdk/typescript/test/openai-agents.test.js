import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import { Agent, OpenAIProvider, Runner, RunState, setTracingDisabled, tool } from "@openai/agents";
import { CallError } from "toolgate-client";
import { guardedTool, hostedTools, stopOf, withToolgate } from "toolgate-client/openai-agents";
import { z } from "zod";
import { z as z3 } from "zod/v3";
import { gate, schema, scriptedModel, server, testAdapter } from "./adapters.js";
import { counted, latch, newName } from "./rig.js";

setTracingDisabled(true);

async function setUp({ model, functions, hosted = [], toolOptions, agentOptions }) {
  const tools = functions.map((execute) =>
    guardedTool(gate, { description: "Refunds.", parameters: execute.schema ?? schema, ...toolOptions, execute }),
  );
  if (hosted.length > 0) tools.push(...(await hostedTools(gate, hosted)));
  const agent = withToolgate(gate, new Agent({ name: "shop", model: "scripted", tools, ...agentOptions }));
  const modelProvider = new OpenAIProvider({ baseURL: model.url, apiKey: "none", useResponses: false });
  return { agent, runner: new Runner({ modelProvider }) };
}

async function openStream(options) {
  const { agent, runner } = await setUp(options);
  return runner.run(agent, "Go.", { stream: true });
}

async function converse({ run = newName(), signal, ...options }) {
  const { agent, runner } = await setUp(options);
  async function step(input) {
    const result = await gate.run(run, () => runner.run(agent, input, { signal }));
    if (result.interruptions.length === 0) return { stop: stopOf(result), output: result.finalOutput };
    async function resume() {
      const state = await RunState.fromString(agent, result.state.toString());
      for (const interruption of state.getInterruptions()) state.approve(interruption);
      return step(state);
    }
    return { resume };
  }
  return step("Go.");
}

testAdapter(converse, openStream, { hasKeys: false, takesSameIds: false });

test("a guarded function in the framework's own tool is refused", () => {
  const tools = [tool({ description: "Refunds.", parameters: schema, execute: counted(gate) })];
  assert.throws(() => withToolgate(gate, new Agent({ name: "shop", tools })), /guardedTool/);
});

test("the agent's own toolUseBehavior and the tool's own needsApproval still hold", async () => {
  const refund = counted(gate, () => "paid");
  const model = await scriptedModel([[refund.name, { amount: 5 }]]);
  for (const [toolUseBehavior, output] of [
    ["stop_on_first_tool", "paid"],
    [{ stopAtToolNames: [refund.name] }, "paid"],
    [{ stopAtToolNames: ["other"] }, "finished"],
    [() => ({ isFinalOutput: true, finalOutput: "own" }), "own"],
  ]) {
    assert.equal((await converse({ model, functions: [refund], agentOptions: { toolUseBehavior } })).output, output);
  }
  const toolOptions = { needsApproval: async (_context, { note }) => note === "none" };
  assert.ok((await converse({ model, functions: [refund], toolOptions })).resume);
});

test("an agent with an output type throws its stop", async () => {
  const refund = counted(gate, () => Promise.reject(new DOMException("no reply", "TimeoutError")));
  const model = await scriptedModel([[refund.name, { amount: 5 }]]);
  const agentOptions = { outputType: z.object({ paid: z.boolean() }) };
  await assert.rejects(converse({ model, functions: [refund], agentOptions }), CallError);
});

test("after the framework's timeout, a reworded retry is told to check first", async () => {
  const timedOut = latch();
  const refund = counted(gate, () => timedOut);
  async function timeoutErrorFunction() {
    timedOut.open();
    await server.call({ tool: refund.name, status: "succeeded" });
    return "It timed out.";
  }
  const model = await scriptedModel(...["a", "b"].map((note) => [[refund.name, { amount: 5, note }]]));
  model.sameIds = false;
  await converse({ model, functions: [refund], toolOptions: { timeoutMs: 3000, timeoutErrorFunction } });
  assert.equal(refund.runs, 1);
  assert.equal((await server.call({ tool: refund.name, status: "refused" })).code, "check_first");
});

test("parameters in JSON Schema or a Standard Schema are offered repeat_of too", async () => {
  const own = z.strictObject({ amount: z.number() });
  for (const parameters of [{ ...z.toJSONSchema(own) }, { "~standard": own["~standard"] }]) {
    const refund = counted(gate, (args) => args);
    const repeat = (told) => [[refund.name, { amount: 5, repeat_of: told.match(/c_\w+/)?.[0] ?? null }]];
    const model = await scriptedModel(() => repeat(""), repeat, repeat);
    model.sameIds = false;
    await converse({ model, functions: [refund], toolOptions: { parameters } });
    assert.deepEqual(model.requests[0].tools[0].function.parameters.required, ["amount", "repeat_of"]);
    assert.deepEqual([model.results()[0], refund.runs], ['{"amount":5}', 2]);
  }
});

test("a schema of Zod 3 is offered repeat_of", () => {
  const parameters = z3.object({ amount: z3.number() });
  const made = guardedTool(gate, { description: "Refunds.", parameters, execute: counted(gate) });
  assert.deepEqual(Object.keys(made.parameters.properties), ["amount", "repeat_of"]);
});

test("a retry meets its twin though any kind of schema adds an id", async () => {
  const withId = (zod) => zod.object({ amount: zod.number(), id: zod.string().default(randomUUID) });
  const standard = { "~standard": withId(z)["~standard"] };
  for (const toolOptions of [{ parameters: withId(z3) }, { parameters: standard }]) {
    const refund = counted(gate);
    const turn = [[refund.name, { amount: 5 }]];
    const model = await scriptedModel(turn, turn);
    model.sameIds = false;
    await converse({ model, functions: [refund], toolOptions });
    assert.equal(refund.runs, 1);
  }
});
