/** Work that goes on beside the functions: extending their leases, and delivering what the gateway has missed. */

import { type Answer, type Grant, seconds } from "./answer.js";
import { Finder, type GatewayOptions } from "./endpoint.js";
import { Unreachable } from "./errors.js";
import { Transport } from "./transport.js";

const DELIVERY_PATIENCE_MS = 600_000;
const RETRY_MS = 500;

export type Task =
  | { do: "extend"; gateway: GatewayOptions; lease: string; id: string; timeout: string; callerLeft: boolean }
  | { do: "deliver"; gateway: GatewayOptions; lease: string; path: string; body: string }
  | { do: "release"; lease: string };

/** Sends an `extend`. */
export function extend(transport: Transport, id: string, lease: string, callerLeft = false): Promise<Answer | Grant> {
  const body = JSON.stringify({ lease, caller_left: callerLeft });
  return transport.request({ path: `/v1/calls/${id}:extend`, body });
}

/** Has at most one task for each lease. None of its timers keeps the process alive. */
export class Keeper {
  readonly #timers = new Map<string, NodeJS.Timeout>();
  readonly #transports = new Map<string, Transport>();

  take(task: Task): void {
    clearTimeout(this.#timers.get(task.lease));
    this.#timers.delete(task.lease);
    if (task.do === "extend") {
      this.#repeat(task.lease, task.callerLeft ? 0 : thirdOf(task.timeout), async () => {
        const answer = await extend(this.#transport(task.gateway), task.id, task.lease, task.callerLeft);
        // If the lease has run out, the function still runs to its end, and its `finish` settles the call.
        return answer.next === "run" ? thirdOf(answer.timeout) : undefined;
      });
    } else if (task.do === "deliver") {
      const deadline = Date.now() + DELIVERY_PATIENCE_MS; // past it, the call stays unknown for an operator to settle
      // The first delay also keeps a withdrawal from overtaking its `begin`.
      this.#repeat(task.lease, RETRY_MS, async () => {
        if (Date.now() < deadline) {
          await this.#transport(task.gateway).request({ path: task.path, body: task.body });
        }
        return undefined;
      });
    }
  }

  /** Runs a step after a delay, and again after each delay that it returns, or soon if the gateway was away. */
  #repeat(lease: string, delayMs: number, step: () => Promise<number | undefined>): void {
    const timer = setTimeout(async () => {
      const next = await step().catch((error: unknown) => (error instanceof Unreachable ? RETRY_MS : undefined));
      if (this.#timers.get(lease) !== timer) {
        return; // another task has replaced this one
      }
      this.#timers.delete(lease);
      if (next !== undefined) {
        this.#repeat(lease, next, step);
      }
    }, delayMs);
    this.#timers.set(lease, timer.unref());
  }

  #transport(gateway: GatewayOptions): Transport {
    const key = JSON.stringify(gateway);
    const transport =
      this.#transports.get(key) ?? new Transport({ ...gateway, patience: 0 }, new Finder(gateway, true));
    this.#transports.set(key, transport);
    return transport;
  }
}

function thirdOf(timeout: string): number {
  return (1000 * seconds(timeout)) / 3;
}
