/**
 * A tool's schema may add a new id or the time to what the model wrote, so that a retry has other arguments than its
 * first try. The gateway is therefore also given the model's own arguments.
 */

import { digestOf, encodeSorted, isObject, type JSONObject } from "./json.js";

/** Longer arguments are sent only as a digest. */
const LONGEST_WRITTEN = 32_000;

const INPUT = Symbol("the model's input");

/** One tool call's arguments, before and after the tool's schema. They are text, since the tool may change an object. */
export interface ModelInput {
  tool: string;
  written: string;
  parsed: [name: string, value: string | undefined][];
}

/** `written` is from `encodeSorted`. */
export function modelInput(tool: string, written: string, parsed: unknown): ModelInput {
  const members = Object.entries(isObject(parsed) ? parsed : {});
  const given = members.filter(([name, value]) => value !== undefined && name !== "repeat_of");
  return { tool, written, parsed: given.map(([name, value]) => [name, textOf(value)]) };
}

/**
 * Returns what the model wrote, and one more member. That stands for whatever the tool's own code has added, changed or
 * left out, such as an account, which must still tell two calls apart.
 */
export function modelArguments(input: ModelInput, args: JSONObject): JSONObject {
  const parsed = new Map(input.parsed);
  const own = Object.entries(args).filter(([name, value]) => encodeSorted(value) !== parsed.get(name));
  const leftOut = [...parsed.keys()].filter((name) => !Object.hasOwn(args, name));
  const rest = [input.tool, Object.fromEntries(own), leftOut.sort()];
  const written: unknown = input.written.length <= LONGEST_WRITTEN && JSON.parse(input.written);
  if (!isObject(written)) {
    return { "toolgate/rest": digestOf([input.written, rest]) };
  }
  return { ...written, "toolgate/rest": digestOf(rest) };
}

/** Hides the model's input in what a schema has made of it, for a framework that hands on only that. */
export function withInput(parsed: unknown, input: ModelInput | undefined): unknown {
  if (!isObject(parsed)) {
    return parsed;
  }
  const marked = Object.isExtensible(parsed) ? parsed : { ...parsed };
  return Object.defineProperty(marked, INPUT, { value: input, configurable: true });
}

/** Returns what `withInput` has hidden. */
export function inputIn(parsed: unknown): ModelInput | undefined {
  return isObject(parsed) ? (parsed as { [INPUT]?: ModelInput })[INPUT] : undefined;
}

function textOf(value: unknown): string | undefined {
  try {
    return encodeSorted(value);
  } catch {
    return undefined; // no guarded function can be given it
  }
}
