// How a TypeScript program uses the SDK with each framework. It is compiled, and never run.

import { openai } from "@ai-sdk/openai";
import { MemorySaver, MessagesAnnotation, StateGraph } from "@langchain/langgraph";
import { ChatOpenAI } from "@langchain/openai";
import { Agent, run } from "@openai/agents";
import { generateText, stepCountIs, streamText, ToolLoopAgent, tool } from "ai";
import { createAgent, tool as langChainTool, toolRetryMiddleware } from "langchain";
import { currentCall, Gateway } from "toolgate-client";
import * as vercel from "toolgate-client/ai";
import * as langChain from "toolgate-client/langchain";
import * as agents from "toolgate-client/openai-agents";
import { z } from "zod";

const gate = new Gateway();
const schema = z.object({ amount: z.number() });
const refund = gate.tool("refund", (args: { amount: number }) => ({ id: currentCall().id, ...args }), {
  inputSchema: schema,
  retry: { retries: 1 },
});
const named = { name: "refund", description: "Refunds." };

(await gate.run("r", { user: "u" }, () => refund({ amount: 1 }))).id satisfies string;
await gate.tool("ping", () => 1)();
// @ts-expect-error The guarded function has its own function's parameters.
await refund({ amount: "1" });
// @ts-expect-error The arguments are one object.
gate.tool("refund", (amount: number) => amount);

{
  const model = new ChatOpenAI();
  const tools = [langChainTool(refund, { ...named, schema }), ...(await langChain.hostedTools(gate))];
  const own = { checkpointer: new MemorySaver(), middleware: [toolRetryMiddleware()], responseFormat: schema };
  const state = await createAgent(langChain.withToolgate(gate, { model, tools, ...own })).invoke({ messages: "Go." });
  state.structuredResponse.amount satisfies number;
  langChain.stopOf(state.messages);

  const node = langChain.toolNode(gate, tools);
  model.bindTools(node.tools);
  new StateGraph(MessagesAnnotation).addNode("tools", node);
}

{
  const tools = [
    agents.guardedTool(gate, { ...named, parameters: schema, execute: refund }),
    agents.guardedTool(gate, { ...named, parameters: schema, outputSchema: schema, execute: (args) => refund(args) }),
    ...(await agents.hostedTools(gate)),
  ];
  agents.stopOf(await run(agents.withToolgate(gate, new Agent({ name: "shop", tools })), "Go."));
  const typed = new Agent<{ user: string }, typeof schema>({ name: "shop", tools, outputType: schema });
  (await run(agents.withToolgate(gate, typed), "Go.")).finalOutput?.amount satisfies number | undefined;
}

{
  const model = openai("scripted");
  const tools = {
    refund: tool({ inputSchema: schema, execute: refund }),
    inline: tool({ inputSchema: schema, execute: gate.tool("inline", (args, call) => args.amount + call.toolCallId) }),
  };
  const result = await generateText({
    model,
    prompt: "Go.",
    ...vercel.withToolgate(gate, {
      tools,
      stopWhen: stepCountIs(9),
      prepareStep: (_step) => ({ activeTools: ["refund"] }),
    }),
    onStepFinish: (step) => void (step.staticToolResults[0].toolName satisfies "refund" | "inline"),
  });
  vercel.stopOf(result);
  streamText({ model, prompt: "Go.", ...vercel.withToolgate(gate, { tools: await vercel.hostedTools(gate) }) });
  new ToolLoopAgent({ model, ...vercel.withToolgate(gate, { tools }) });
}
