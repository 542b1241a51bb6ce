/** The gateway's answers, and the only two that it can't give itself. */

import type { JSONObject } from "./json.js";

/** How a call ended, or that it has not yet, as the REST API gives it. */
export interface Answer {
  id?: string;
  status: "pending" | "succeeded" | "failed" | "unknown" | "refused";
  side_effect: "none" | "possible" | "done";
  next: "continue" | "retry" | "replan" | "wait" | "stop";
  code?: string;
  message?: string;
  warning?: string;
  retry_after?: string;
  result?: unknown;
  truncated?: boolean;
  replayed?: boolean;
  twin?: string;
  handover?: string;
  headers?: Record<string, string>;
  text?: string;
}

/** The answer that tells the holder of a lease to run its function. */
export interface Grant {
  id: string;
  next: "run";
  attempt: number;
  timeout: string;
  retry_after?: string;
  arguments?: JSONObject;
}

const UNITS: Record<string, number> = { h: 3600, m: 60, s: 1, ms: 1e-3, µs: 1e-6, ns: 1e-9 };

/** Reads a duration as the gateway writes it, such as `1m30s` or `512.3ms`. */
export function seconds(duration: string): number {
  let total = 0;
  for (const [, amount, unit = ""] of duration.matchAll(/([\d.]+)([^\d.]+)/g)) {
    total += Number(amount) * (UNITS[unit] ?? 0);
  }
  return total;
}

export function awaitsApproval(answer: Answer): boolean {
  return answer.code === "awaiting_approval";
}

/** The answer when the gateway could not be asked. */
export function notRun(tool: string): Answer {
  return {
    status: "refused",
    side_effect: "none",
    next: "retry",
    code: "gateway_unavailable",
    message:
      `RETRY: this call to ${tool} was not run, because its gateway can't be reached. ` +
      "Call it again later, and don't do the same by another tool.",
  };
}

/** The answer when the gateway could not say how a call ended. */
export function mayHaveRun(tool: string): Answer {
  return {
    status: "unknown",
    side_effect: "possible",
    next: "stop",
    code: "gateway_unavailable",
    message:
      `STOP: ${tool} may have gone through: its gateway can't be reached. ` +
      "Do not call it again or do the same by another tool. Tell the user that it needs checking.",
  };
}
