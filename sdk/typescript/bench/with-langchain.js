// An agent made by LangChain's `createAgent`.

import { createAgent, humanInTheLoopMiddleware, tool } from "langchain";
import { withToolgate } from "toolgate-client/langchain";
import { checkpointer, model, serveGraph } from "./graphs.js";
import { description, GUARDED, gate, isLarge, refund, schema } from "./harness.js";

const tools = [tool(GUARDED ? gate.tool("refund", refund) : refund, { name: "refund", description, schema })];
const approval = { allowedDecisions: ["approve"], when: ({ toolCall }) => isLarge(toolCall.args) };
const parameters = GUARDED
  ? withToolgate(gate, { model, tools, checkpointer })
  : { model, tools, checkpointer, middleware: [humanInTheLoopMiddleware({ interruptOn: { refund: approval } })] };

await serveGraph(createAgent(parameters));
