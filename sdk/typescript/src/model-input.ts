/**
 * A tool's schema may add a new id or the time to what the model wrote, so that a retry has other arguments than its
 * first try. The gateway is therefore given a digest in which the model's words stand for what the schema made.
 */

import { digestOf, encodeSorted, isObject, type JSONObject } from "./json.js";

const WRITTEN = Symbol("the model's arguments");

/** One tool call's arguments, before and after the tool's schema. */
export class ModelInput {
  readonly #tool: string;
  readonly #written: string;
  /** Each member as text, since the tool's code may change the object. */
  readonly #parsed: Map<string, string | undefined>;

  /** `written` is from `encodeSorted`. */
  constructor(tool: string, written: string, parsed: unknown) {
    this.#tool = tool;
    this.#written = written;
    const members = Object.entries(isObject(parsed) ? parsed : {}).filter(([, value]) => value !== undefined);
    this.#parsed = new Map(members.map(([name, value]) => [name, textOf(value)]));
  }

  /** Returns the input of a value that has been through `markWritten`. `parsed` is that value without `repeat_of`. */
  static of(tool: string, marked: unknown, parsed: unknown): ModelInput | undefined {
    const written = isObject(marked) ? (marked as { [WRITTEN]?: string })[WRITTEN] : undefined;
    return written === undefined ? undefined : new ModelInput(tool, written, parsed);
  }

  /** Whatever the tool's own code has added, changed or left out, such as an account, still tells two calls apart. */
  digest(args: JSONObject): string {
    const own = Object.entries(args).filter(([name, value]) => encodeSorted(value) !== this.#parsed.get(name));
    const leftOut = [...this.#parsed.keys()].filter((name) => !Object.hasOwn(args, name));
    return digestOf([this.#tool, this.#written, Object.fromEntries(own), leftOut.sort()]);
  }
}

/** Hides the model's arguments in what a schema has made of them, since the framework hands on only that. */
export function markWritten(parsed: unknown, written: string): unknown {
  if (!isObject(parsed)) {
    return parsed;
  }
  const marked = Object.isExtensible(parsed) ? parsed : { ...parsed };
  return Object.defineProperty(marked, WRITTEN, { value: written, configurable: true });
}

function textOf(value: unknown): string | undefined {
  try {
    return encodeSorted(value);
  } catch {
    return undefined; // no guarded function can be given it
  }
}
