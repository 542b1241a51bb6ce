// Runs the manual's TypeScript examples.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { createOpenAI } from "@ai-sdk/openai";
import { MemorySaver } from "@langchain/langgraph";
import { ChatOpenAI } from "@langchain/openai";
import { OpenAIProvider, setTracingDisabled } from "@openai/agents";
import ts from "typescript";
import { z } from "zod";
import { scriptedModel, server } from "./adapters.js";
import { AGENT, CHECKOUT } from "./rig.js";

/** Runs an example as a module that has these names. */
function runExample(source, names) {
  const code = ts.transpile(source, { target: "es2022", module: "es2022" });
  const resolved = code.replace(/from "(.+)"/g, (_all, name) => `from "${import.meta.resolve(name)}"`);
  Object.assign(globalThis, names);
  return import(`data:text/javascript,${encodeURIComponent(resolved)}`);
}

test("the page on function tools", async () => {
  setTracingDisabled(true);
  Object.assign(process.env, { TOOLGATE_URL: server.url, TOOLGATE_TOKEN: AGENT });
  const page = readFileSync(join(CHECKOUT, "docs/functions.md"), "utf8");
  const [first, ...agents] = Array.from(page.matchAll(/```ts\n(.*?)```/gs), (match) => match[1]);
  const paid = [];
  const bank = { refund: async (_order, amount) => paid.push(amount) };
  const defined = await runExample(`${first}\nexport { gate, refund };`, { bank });

  const models = [
    (baseURL) => new ChatOpenAI({ model: "scripted", apiKey: "none", configuration: { baseURL } }),
    (baseURL) => new OpenAIProvider({ baseURL, apiKey: "none", useResponses: false }).getModel("scripted"),
    (baseURL) => createOpenAI({ baseURL, apiKey: "none" }).chat("scripted"),
  ];
  const schema = z.object({ order_id: z.string(), amount: z.int() });
  for (const [index, example] of agents.entries()) {
    const { url } = await scriptedModel([["refund", { order_id: "o_1", amount: index + 1 }]]);
    const model = await models[index](url);
    await runExample(example, { ...defined, model, schema, description: "Refunds.", checkpointer: new MemorySaver() });
  }
  assert.deepEqual(paid, [500, 1, 2, 3]);
});
