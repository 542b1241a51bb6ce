// An agent of the OpenAI Agents SDK, with a paused run's state in a file.

import { Agent, OpenAIProvider, Runner, RunState, setTracingDisabled, tool } from "@openai/agents";
import { guardedTool, stopOf, withToolgate } from "toolgate-client/openai-agents";
import { description, GUARDED, gate, isLarge, load, MODEL_URL, refund, save, schema, serve } from "./harness.js";

setTracingDisabled(true);
const runner = new Runner({
  modelProvider: new OpenAIProvider({ baseURL: MODEL_URL, apiKey: "none", useResponses: false }),
});

const options = { name: "refund", description, parameters: schema };
const refundTool = GUARDED
  ? guardedTool(gate, { ...options, execute: gate.tool("refund", refund) })
  : tool({ ...options, execute: refund, needsApproval: async (_context, args) => isLarge(args) });
const agent = new Agent({ name: "shop", model: "scripted", tools: [refundTool] });
if (GUARDED) withToolgate(gate, agent);

async function play(run, given) {
  const result = await gate.run(run, () => runner.run(agent, given));
  if (result.interruptions.length > 0) {
    save(run, result.state.toString());
    return "paused";
  }
  return stopOf(result) ? "stopped" : "finished";
}

async function resume(run) {
  const saved = load(run);
  if (saved === undefined) return play(run, run); // only a paused run has a state, so any other begins again
  const state = await RunState.fromString(agent, saved);
  for (const interruption of state.getInterruptions()) state.approve(interruption);
  return play(run, state);
}

await serve({ start: (run) => play(run, run), resume });
