/**
 * Describes what a function threw to the gateway, which decides what it means.
 *
 * Libraries are known by the names and shapes of their errors, so that none of them has to be imported.
 */

import { inspect } from "node:util";
import { CallError, NotApplied } from "./errors.js";
import { isObject, type JSONObject, tagOf } from "./json.js";

const LONGEST_TEXT = 64_000;
const MOST_CAUSES = 32;
const BODY_TIMEOUT_MS = 2000;

// These are matched against an error's name, class and code.
const TIMEOUT = /timeout|timedout/i;
const BROKEN = /connect|abort|cancel|socket|network|ECONN|EPIPE|UNREACH|PREMATURE_CLOSE|^(HPE|ERR_HTTP2|ERR_SSL|UND)_/i;

/** The `error` of a `finish`. */
export interface Failure {
  message: string;
  kind?: "timeout" | "connection" | undefined;
  status?: number;
  headers?: Record<string, string>;
  body?: string;
  side_effect?: "none";
}

/** With such an error LangGraph pauses a function, which it later runs again from its start. */
export function isPause(thrown: unknown): boolean {
  return isObject(thrown) && thrown.is_bubble_up === true;
}

export function isFetchResponse(value: unknown): value is Response {
  return tagOf(value) === "Response";
}

export async function describe(thrown: unknown): Promise<Failure> {
  try {
    const causes = causesOf(thrown);
    return {
      message: messageOf(thrown).slice(0, LONGEST_TEXT),
      kind: causes.map(kindOf).find(Boolean),
      ...(await responseIn(causes)),
      ...(thrown instanceof NotApplied ? { side_effect: "none" } : {}),
    };
  } catch {
    // A faulty getter must not keep the call from ending. What it hid may have been a broken connection.
    return { message: "it threw an error that can't be read", kind: "connection" };
  }
}

function messageOf(thrown: unknown): string {
  if (thrown instanceof NotApplied && thrown.message) {
    return thrown.message;
  }
  if (isFetchResponse(thrown)) {
    return `HTTP ${thrown.status}`;
  }
  if (isObject(thrown) && typeof thrown.message === "string") {
    return [thrown.name, thrown.message].filter(Boolean).join(": ");
  }
  // Only the top level is shown, since a client's object may hold its credentials further down.
  return typeof thrown === "string" ? thrown : inspect(thrown, { depth: 0 });
}

/** Returns an error and all that led to it, the outermost first. */
function causesOf(thrown: unknown): JSONObject[] {
  const causes = new Set([thrown].filter(isObject));
  for (const error of causes) {
    const members = Array.isArray(error.errors) ? error.errors : []; // an AggregateError's
    for (const inner of [error.cause, ...members]) {
      if (isObject(inner) && causes.size < MOST_CAUSES) {
        causes.add(inner);
      }
    }
  }
  return [...causes];
}

function kindOf(error: JSONObject): Failure["kind"] {
  if (error instanceof CallError) {
    return error.status === "unknown" ? "connection" : undefined;
  }
  // A code in lower case is a service's own, such as `already_canceled`, and says nothing of the connection.
  const code = typeof error.code === "string" && /^(E|UND_|HPE_)[A-Z0-9_]+$/.test(error.code) ? error.code : "";
  const names = [String(error.name), String(error.constructor?.name), code];
  if (names.some((name) => TIMEOUT.test(name))) {
    return "timeout";
  }
  const isCutShort = error.message === "stream has been aborted"; // axios has no code of its own for this
  return isCutShort || names.some((name) => BROKEN.test(name)) ? "connection" : undefined;
}

/** Reads the first HTTP response among errors: that of fetch, axios, got, or an SDK that copies one into its error. */
async function responseIn(causes: JSONObject[]): Promise<Partial<Failure>> {
  for (const response of causes.flatMap((error) => [error.response, error]).filter(isObject)) {
    const status = [response.status, response.statusCode].find(isHTTPStatus);
    if (status !== undefined && !("pid" in response)) {
      // a child process's error has its exit code in `status`
      return { status, headers: headersOf(response.headers), body: (await bodyOf(response)).slice(0, LONGEST_TEXT) };
    }
  }
  return {};
}

function isHTTPStatus(value: unknown): value is number {
  return typeof value === "number" && Number.isInteger(value) && value >= 100 && value <= 599;
}

function headersOf(headers: unknown): Record<string, string> {
  if (!isObject(headers)) {
    return {};
  }
  const pairs = Symbol.iterator in headers ? [...(headers as Iterable<[string, unknown]>)] : Object.entries(headers);
  const lowered = pairs.map(([name, value]) => [name.toLowerCase(), String(value)]);
  return Object.fromEntries(lowered.filter(([name]) => name !== "set-cookie"));
}

async function bodyOf(response: JSONObject): Promise<string> {
  try {
    if (isFetchResponse(response)) {
      return await readStart(response); // not a clone, which makes Node throw if the request is aborted later
    }
    const body = response.data ?? response.body ?? response.error ?? "";
    if (body instanceof Uint8Array) {
      return new TextDecoder().decode(body);
    }
    return typeof body === "string" ? body : JSON.stringify(body);
  } catch {
    return ""; // it has been read already, or is a stream; the status still counts
  }
}

/** Reads as much of a body as comes soon, up to the limit. */
async function readStart(response: Response): Promise<string> {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  if (reader === undefined) {
    return "";
  }
  const stop = (): void => void reader.cancel().catch(() => {});
  const timer = setTimeout(stop, BODY_TIMEOUT_MS);
  try {
    let text = "";
    for (let chunk = await reader.read(); !chunk.done && text.length < LONGEST_TEXT; chunk = await reader.read()) {
      text += chunk.value;
    }
    return text;
  } finally {
    clearTimeout(timer);
    stop();
  }
}
