/** Turns a function's arguments and results into JSON. */

import { createHash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { NotApplied } from "./errors.js";

export type JSONObject = Record<string, unknown>;

export function isObject(value: unknown): value is JSONObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Returns the name that the runtime has for a kind of value, such as `Map` or `AsyncGenerator`. */
export function tagOf(value: unknown): string {
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}

/** Parses JSON. An integer that a `number` would round, such as a 64-bit id, becomes a string of its digits. */
export function parseExactly(text: string): ReturnType<typeof JSON.parse> {
  if (!/\d{16}/.test(text)) {
    return JSON.parse(text);
  }
  let isInString = false;
  const exact = text.replace(/\\.|"|-?\d[\d.eE+-]*/g, (token) => {
    if (token === '"') {
      isInString = !isInString;
    }
    const wouldBeRounded = !isInString && /^-?\d{16,}$/.test(token) && String(Number(token)) !== token;
    return wouldBeRounded ? `"${token}"` : token;
  });
  return JSON.parse(exact);
}

/** Returns a copy of a call's arguments as JSON has them, or throws if JSON would lose a part of them. */
export function argumentsAsJSON(tool: string, args: unknown): JSONObject {
  const text = JSON.stringify(args, (name, value: unknown) => {
    // Two calls that differ only in such a value would be taken for one, and an approver would not see it.
    if (isLostInJSON(value)) {
      throw new TypeError(`${name || "the argument"} of ${tool} is a ${tagOf(value)} that JSON can't hold`);
    }
    return value;
  });
  const copy: unknown = JSON.parse(text);
  if (!isObject(copy)) {
    throw new TypeError(`${tool} takes its arguments as one object`);
  }
  return copy;
}

function isLostInJSON(value: unknown): boolean {
  if (typeof value === "number") {
    return !Number.isFinite(value);
  }
  if (isObject(value)) {
    const isInstance = !["Object", undefined].includes(Object.getPrototypeOf(value)?.constructor?.name);
    return isInstance && Object.keys(value).length === 0; // a Map, a Promise, or a class with only private fields
  }
  return ["bigint", "function", "symbol"].includes(typeof value);
}

/** Returns the arguments that the gateway granted. Where it changed nothing, the caller's own value stays, as a Date. */
export function withOwnValues(granted: JSONObject, own: JSONObject): JSONObject {
  return Object.fromEntries(Object.entries(granted).map(([name, value]) => [name, withOwnValue(value, own[name])]));
}

function withOwnValue(granted: unknown, own: unknown): unknown {
  if (typeof own !== "object" || own === null) {
    return granted;
  }
  const text: string | undefined = JSON.stringify(own);
  if (text !== undefined && isDeepStrictEqual(JSON.parse(text), granted)) {
    return own;
  }
  if (own instanceof Date && typeof granted === "string") {
    return new Date(granted); // an approved or resent call has the time of its first try
  }
  if ("toJSON" in own) {
    throw new NotApplied(`the ${own.constructor.name} in its arguments can't be given the value that was granted`);
  }
  if (Array.isArray(own) && Array.isArray(granted)) {
    return granted.map((item, i) => withOwnValue(item, own[i]));
  }
  if (isObject(own) && isObject(granted)) {
    return Object.setPrototypeOf(withOwnValues(granted, own), Object.getPrototypeOf(own));
  }
  return granted;
}

/** Encodes the report of a function that has run, so it keeps what it can. It throws only for a cycle or a getter. */
export function encodeLeniently(report: object): string {
  return JSON.stringify(report, function (this: unknown, _name, value: unknown) {
    if (this === report && ["undefined", "function", "symbol"].includes(typeof value)) {
      return null; // JSON would leave the result out
    }
    if (typeof value === "string") {
      return value.toWellFormed();
    }
    if (typeof value === "bigint") {
      return String(value);
    }
    if (value instanceof Map) {
      return Object.fromEntries(value);
    }
    return value instanceof Set ? [...value] : value;
  });
}

/** Encodes a value so that the order of its members makes no difference. */
function encodeSorted(whole: unknown): string {
  return JSON.stringify(whole, (_name, value: unknown) =>
    isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value,
  );
}

export function digestOf(value: unknown): string {
  return createHash("sha256").update(encodeSorted(value)).digest("hex");
}
