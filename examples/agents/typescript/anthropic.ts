// An agent on the Anthropic SDK: MODEL=... npx tsx anthropic.ts "the task"
import Anthropic from "@anthropic-ai/sdk";
import { failed, Run, type Outcome } from "./toolgate.js";

type Message = Anthropic.MessageParam;

const anthropic = new Anthropic({ maxRetries: 0 }); // toolgate counts the tries
const run = new Run<Message>("anthropic");
const tools = await run.tools<Anthropic.Tool>();
let messages: Message[] | null = [{ role: "user", content: process.argv[2] }];

while (messages) {
  let outcome: Outcome;
  try {
    const reply = await anthropic.messages.create({ model: process.env.MODEL!, max_tokens: 4096, messages, tools });
    const message: Message = { role: "assistant", content: reply.content };
    messages.push(message);
    for (const block of reply.content) if (block.type === "text") console.log(block.text);
    if (reply.stop_reason === "tool_use") {
      messages.push(...(await run.execute(message)));
      continue;
    }
    outcome = { stop_reason: reply.stop_reason };
  } catch (error) {
    if (!(error instanceof Anthropic.APIError)) throw error;
    outcome = failed(error);
  }
  messages = await run.recover(messages, outcome);
}
