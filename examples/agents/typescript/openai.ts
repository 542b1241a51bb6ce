// An agent on the OpenAI SDK: MODEL=... npx tsx openai.ts "the task"
import OpenAI from "openai";
import { failed, Run, type Outcome } from "./toolgate.js";

type Message = OpenAI.ChatCompletionMessageParam;

const openai = new OpenAI({ maxRetries: 0 }); // toolgate counts the tries
const run = new Run<Message>("openai");
const tools = await run.tools<OpenAI.ChatCompletionTool>();
let messages: Message[] | null = [{ role: "user", content: process.argv[2] }];

while (messages) {
  let outcome: Outcome;
  try {
    const reply = await openai.chat.completions.create({ model: process.env.MODEL!, messages, tools });
    const { message, finish_reason } = reply.choices[0];
    messages.push(message);
    if (message.content) console.log(message.content);
    if (message.tool_calls?.length && finish_reason !== "length") {
      messages.push(...(await run.execute(message)));
      continue;
    }
    outcome = { stop_reason: finish_reason };
  } catch (error) {
    if (!(error instanceof OpenAI.APIError)) throw error;
    outcome = failed(error);
  }
  messages = await run.recover(messages, outcome);
}
