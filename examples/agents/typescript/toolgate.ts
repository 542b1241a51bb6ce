// What both loops need from toolgate, over plain fetch.
import { setTimeout as sleep } from "node:timers/promises";

const url = process.env.TOOLGATE_URL ?? "http://127.0.0.1:7420";

export type Outcome = { stop_reason: string | null } | { error: ModelError };
type ModelError = { status?: number; headers: Record<string, string>; body: string };

/** Describes an error from either SDK. It has no status if no reply came. */
export function failed(e: { status?: number; headers?: Headers; error?: unknown; message: string }): Outcome {
  const body = e.error ? JSON.stringify(e.error) : e.message;
  return { error: { status: e.status, headers: Object.fromEntries(e.headers ?? []), body } };
}

async function request(path: string, body?: object) {
  const response = await fetch(`${url}/v1/${path}`, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${process.env.TOOLGATE_TOKEN}`, "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });
  if (!response.ok) throw new Error(`toolgate: ${response.status} ${await response.text()}`);
  return response.json();
}

export class Run<Message> {
  private readonly name = process.env.RUN ?? crypto.randomUUID();

  constructor(private readonly format: "openai" | "anthropic") {}

  async tools<Tool>(): Promise<Tool[]> {
    return (await request(`tools?format=${this.format}`)).tools;
  }

  /** Runs the message's tool calls, and returns their results. Under one key, asking again repeats nothing. */
  async execute(message: Message): Promise<Message[]> {
    const turn = { run: this.name, format: this.format, message, idempotency_key: crypto.randomUUID() };
    for (;;) {
      const answer = await request("turns:execute", turn);
      if (answer.next === "stop") throw new Error(answer.handover || answer.summary);
      if (answer.next !== "wait") return answer.messages;
      for (let call of answer.calls) {
        while (call.status === "pending") call = await request(`calls/${call.id}?wait=60s`); // it awaits approval
      }
    }
  }

  /** Returns the transcript to send next, or null if the model has finished. */
  async recover(messages: Message[], outcome: Outcome): Promise<Message[] | null> {
    const plan = await request("turns:recover", { run: this.name, format: this.format, messages, ...outcome });
    if (plan.action === "stop") throw new Error(plan.handover || plan.reason);
    await sleep(1000 * parseFloat(plan.retry_after ?? "0s"));
    return plan.action === "proceed" ? null : plan.messages;
  }
}
