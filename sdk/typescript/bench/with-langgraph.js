// A LangGraph graph of a model and a tool node.

import { tool } from "@langchain/core/tools";
import { interrupt, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import { toolNode } from "toolgate-client/langchain";
import { checkpointer, model, serveGraph } from "./graphs.js";
import { description, GUARDED, gate, isLarge, refund, schema } from "./harness.js";

function refundOnceApproved(args) {
  if (isLarge(args)) interrupt("Approve this refund?");
  return refund(args);
}

const tools = [
  tool(GUARDED ? gate.tool("refund", refund) : refundOnceApproved, { name: "refund", description, schema }),
];
const node = GUARDED ? toolNode(gate, tools) : new ToolNode(tools);
const graph = new StateGraph(MessagesAnnotation)
  .addNode("model", async ({ messages }) => ({ messages: [await model.bindTools(node.tools).invoke(messages)] }))
  .addNode("tools", node)
  .addEdge(START, "model")
  .addConditionalEdges("model", toolsCondition)
  .addEdge("tools", "model");

await serveGraph(graph.compile({ checkpointer }));
