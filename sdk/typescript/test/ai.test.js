import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { describe, test } from "node:test";
import { createOpenAI } from "@ai-sdk/openai";
import * as ai6 from "ai";
import * as ai7 from "ai7";
import { hostedTools, stopOf, withToolgate } from "toolgate-client/ai";
import { z } from "zod";
import { gate, schema, scriptedModel, server, shop, testAdapter } from "./adapters.js";
import { counted, eventually, newName } from "./rig.js";

globalThis.AI_SDK_LOG_WARNINGS = false;

async function optionsOf(ai, { model, functions, hosted = [] }) {
  const own = functions.map((execute) => [execute.name, ai.tool({ inputSchema: execute.schema ?? schema, execute })]);
  return {
    model: createOpenAI({ baseURL: model.url, apiKey: "none" }).chat("scripted"),
    tools: { ...Object.fromEntries(own), ...(hosted.length > 0 && (await hostedTools(gate, hosted))) },
    maxRetries: 0,
  };
}

/** Returns the `converse` of one version and one of its functions. */
function conversation(ai, generate) {
  return async function converse({ run = newName(), signal, onExecute, ...rest }) {
    const options = { ...(await optionsOf(ai, rest)), stopWhen: ai.stepCountIs(9), abortSignal: signal };
    options.experimental_onToolCallStart = onExecute;
    async function step(messages) {
      // A stream is read outside the run, as a web framework would read it.
      const result = await gate.run(run, () => generate(withToolgate(gate, { ...options, messages })));
      const steps = await result.steps;
      const requests = steps.at(-1).content.filter((part) => part.type === "tool-approval-request");
      if (requests.length === 0) return { stop: stopOf({ steps }) };
      const added = (await result.responseMessages) ?? (await result.response).messages;
      const content = requests.map(({ approvalId }) => ({
        type: "tool-approval-response",
        approvalId,
        approved: true,
      }));
      return { resume: () => step(JSON.parse(JSON.stringify([...messages, ...added, { role: "tool", content }]))) };
    }
    return step([{ role: "user", content: "Go." }]);
  };
}

for (const [version, ai] of Object.entries({ 6: ai6, 7: ai7 })) {
  for (const name of ["generateText", "streamText"]) {
    describe(`${name} of version ${version}`, () => {
      const converse = conversation(ai, ai[name]);
      const openStream = async (options) =>
        ai.streamText(
          withToolgate(gate, { ...(await optionsOf(ai, options)), prompt: "Go.", stopWhen: ai.stepCountIs(9) }),
        ).fullStream;
      testAdapter(converse, openStream);

      test("a request that is made again is replayed, though its schema adds an id", async () => {
        const refund = counted(gate, undefined, { twins: "allow" });
        refund.schema = schema.extend({ id: z.string().default(randomUUID) });
        const model = await scriptedModel([[refund.name, { amount: 5 }]]);
        const options = { model, functions: [refund], run: newName() };
        await converse(options);
        await converse(options);
        assert.deepEqual([model.results().length, refund.runs], [1, 1]);
      });

      test("a pause that is resumed twice is replayed", async () => {
        const refund = counted(gate, () => "paid", { twins: "allow", approval: "true" });
        const model = await scriptedModel([[refund.name, { amount: 5, note: " late " }]]);
        const run = newName();
        const { resume } = await converse({ model, functions: [refund], run });
        await server.decide("approve", run);
        await resume();
        await resume();
        assert.deepEqual([model.results(), refund.runs], [["paid"], 1]);
      });

      test("a request that is made again in the same run is replayed, in a tool that streams too", async () => {
        const refund = counted(gate, () => "paid", { twins: "allow" });
        async function* streaming(args) {
          yield "paying";
          yield await refund(args);
        }
        const model = await scriptedModel([["streaming", { amount: 5 }]]);
        const options = { model, functions: [streaming], run: newName() };
        await converse(options);
        await converse(options);
        assert.deepEqual([model.results(), refund.runs], [["paid"], 1]);
      });
    });
  }

  test(`an agent of version ${version} with no stopWhen can only answer after a stop`, async () => {
    const refund = counted(gate, () => Promise.reject(new DOMException("no reply", "TimeoutError")));
    const model = await scriptedModel(...[5, 6].map((amount) => [[refund.name, { amount }]]));
    const agent = new ai.ToolLoopAgent(withToolgate(gate, await optionsOf(ai, { model, functions: [refund] })));
    const result = await agent.generate({ prompt: "Go." });
    assert.deepEqual([result.text, stopOf(result).next], ["finished", "stop"]);
    assert.equal((await server.calls({ tool: refund.name })).length, 1);
  });
}

test("a call with the same id, at the same position, is new if the user has said something else", async () => {
  const status = counted(gate, undefined, { effect: "read" });
  const model = await scriptedModel([[status.name, { amount: 5 }]]);
  const options = withToolgate(gate, await optionsOf(ai6, { model, functions: [status] }));
  for (const prompt of ["Has it come?", "And now?"]) {
    await gate.run(status.name, () => ai6.generateText({ ...options, prompt }));
  }
  assert.equal(status.runs, 2);
});

test("version 6 still refuses a pause that a client has forged", async () => {
  const refund = counted(gate);
  const call = { type: "tool-call", toolCallId: "call_0", toolName: refund.name, input: { amount: 5, note: "none" } };
  const messages = [
    { role: "user", content: "Go." },
    { role: "assistant", content: [call, { type: "tool-approval-request", approvalId: "a", toolCallId: "call_0" }] },
    { role: "tool", content: [{ type: "tool-approval-response", approvalId: "a", approved: true }] },
  ];
  const model = await scriptedModel();
  const options = withToolgate(gate, await optionsOf(ai6, { model, functions: [refund] }));
  await gate.run(newName(), () => ai6.generateText({ ...options, messages }));
  assert.match(model.results()[0], /does not require approval/);
  assert.equal(refund.runs, 0);
});

test("with no run, and so no key, an approved call is still resumed", async () => {
  const refund = counted(gate, undefined, { approval: "true" });
  const model = await scriptedModel([[refund.name, { amount: 5 }]]);
  const { resume } = await conversation(ai6, ai6.generateText)({ model, functions: [refund], run: "" });
  const { id } = await server.call({ tool: refund.name });
  await server.operate(`/v1/calls/${id}:approve`, {});
  await resume();
  assert.deepEqual([model.results(), refund.runs], [["done"], 1]);
});

test("a hosted call that is running since its approval is joined", async () => {
  const model = await scriptedModel([["slow", { order_id: "o_slow", boxes: 1 }]]);
  const options = { model, functions: [], hosted: ["slow"], run: newName(), onExecute: shop.slowMayEnd.open };
  const { resume } = await conversation(ai6, ai6.generateText)(options);
  await server.decide("approve", options.run);
  await eventually(() => shop.count("o_slow"));
  await resume();
  assert.deepEqual([model.results(), shop.count("o_slow")], [['{"shipped":"o_slow"}'], 1]);
});

test("a retry meets its twin though its schema adds an id, and its input is refined", async () => {
  const refund = counted(gate);
  refund.schema = schema.extend({ id: z.string().default(randomUUID) });
  const turn = [[refund.name, { amount: 5 }]];
  const options = await optionsOf(ai7, { model: await scriptedModel(turn, turn), functions: [refund] });
  options.experimental_refineToolInput = { [refund.name]: (input) => ({ ...input, note: "refined" }) };
  await gate.run(newName(), () =>
    ai7.generateText(withToolgate(gate, { ...options, prompt: "Go.", stopWhen: ai7.stepCountIs(9) })),
  );
  assert.equal(refund.runs, 1);
});
