// What the scorecard's agents share: their tool, and the commands that the Go package bench/frameworks describes.

import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { deserialize, serialize } from "node:v8";
import { Gateway } from "toolgate-client";
import { z } from "zod";

export const GUARDED = "TOOLGATE_URL" in process.env;
export const { MODEL_URL, SHOP_URL, STATE_DIR } = process.env;

export const gate = new Gateway();
export const description = "Refunds part of an order.";
export const schema = z.object({ order_id: z.string(), amount: z.int() });

export function isLarge({ amount }) {
  return amount > 1000;
}

export async function refund(args) {
  const response = await fetch(SHOP_URL, { method: "POST", body: JSON.stringify(args) });
  if (!response.ok) throw new Error("the shop refused", { cause: response });
  return response.json();
}

/** Saves a value so that a kill leaves the old one or the new. */
export function save(name, value) {
  writeFileSync(join(STATE_DIR, "draft"), serialize(value));
  renameSync(join(STATE_DIR, "draft"), join(STATE_DIR, name));
}

export function load(name) {
  const path = join(STATE_DIR, name);
  return existsSync(path) ? deserialize(readFileSync(path)) : undefined;
}

/** Answers commands until stdin ends. Each function takes a run's name, and returns how the run ended. */
export async function serve(commands) {
  for await (const line of createInterface(process.stdin)) {
    const command = JSON.parse(line);
    const answer = await commands[command.do](command.run).then(
      (end) => ({ end }),
      (error) => ({ end: "error", error: String(error) }),
    );
    console.log(JSON.stringify(answer));
  }
}
