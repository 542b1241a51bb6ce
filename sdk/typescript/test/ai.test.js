import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { createOpenAI } from "@ai-sdk/openai";
import * as ai6 from "ai";
import * as ai7 from "ai7";
import { hostedTools, stopOf, withToolgate } from "toolgate-client/ai";
import { gate, schema, scriptedModel, server, testAdapter } from "./adapters.js";
import { counted, newName } from "./rig.js";

globalThis.AI_SDK_LOG_WARNINGS = false;

async function optionsOf(ai, { model, functions, hosted = [] }) {
  const own = functions.map((execute) => [execute.name, ai.tool({ inputSchema: schema, execute })]);
  return {
    model: createOpenAI({ baseURL: model.url, apiKey: "none" }).chat("scripted"),
    tools: { ...Object.fromEntries(own), ...(hosted.length > 0 && (await hostedTools(gate, hosted))) },
    maxRetries: 0,
  };
}

/** Returns the `converse` of one version and one of its functions. */
function conversation(ai, generate) {
  return async function converse({ run = newName(), signal, ...rest }) {
    const options = { ...(await optionsOf(ai, rest)), stopWhen: ai.stepCountIs(9), abortSignal: signal };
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
