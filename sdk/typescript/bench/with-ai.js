// A loop of the Vercel AI SDK. That has no checkpoints, so the messages are saved after each step.

import { createOpenAI } from "@ai-sdk/openai";
import { generateText, stepCountIs, tool } from "ai";
import { stopOf, withToolgate } from "toolgate-client/ai";
import { description, GUARDED, gate, isLarge, load, MODEL_URL, refund, save, schema, serve } from "./harness.js";

const model = createOpenAI({ baseURL: MODEL_URL, apiKey: "none" }).chat("scripted");
const own = GUARDED ? { execute: gate.tool("refund", refund) } : { execute: refund, needsApproval: isLarge };
const tools = { refund: tool({ description, inputSchema: schema, ...own }) };
const loop = { tools, stopWhen: stepCountIs(9) };
const settings = GUARDED ? withToolgate(gate, loop) : loop;

function approvalRequests(parts) {
  return parts.filter((part) => part.type === "tool-approval-request");
}

async function play(run, messages) {
  save(run, messages);
  const onStepFinish = ({ response }) => save(run, [...messages, ...response.messages]);
  const result = await gate.run(run, () => generateText({ model, messages, onStepFinish, ...settings }));
  if (approvalRequests(result.content).length > 0) return "paused";
  return stopOf(result) ? "stopped" : "finished";
}

function resume(run) {
  const messages = load(run);
  const requests = approvalRequests([messages.at(-1).content].flat());
  const content = requests.map(({ approvalId }) => ({ type: "tool-approval-response", approvalId, approved: true }));
  return play(run, [...messages, content.length > 0 ? { role: "tool", content } : { role: "user", content: run }]);
}

await serve({ start: (run) => play(run, [{ role: "user", content: run }]), resume });
