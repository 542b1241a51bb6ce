/**
 * A tool's schema may add a new id or the time to what the model wrote, so that a retry has other arguments than its
 * first try. The gateway is therefore also given a call's arguments with the schema's changes undone.
 */

import { isDeepStrictEqual } from "node:util";
import { digestOf, isObject, type JSONObject } from "./json.js";

/** Longer arguments are sent only as a digest. */
const LONGEST_SENT = 32_000;

/** The member that stands for what the function is not given. What the schema made may depend on that too. */
export const UNUSED = "toolgate/unused";

const INPUT = Symbol("the model's input");

/** One tool call's arguments, before and after the tool's schema. Both are from `snapshot`. */
export interface ModelInput {
  tool: string;
  written: JSONObject;
  parsed: JSONObject;
}

/** Copies the members that a guarded function could be given, since the tool may change the object. */
export function snapshot(args: unknown): JSONObject {
  const members = Object.entries(isObject(args) ? args : {}).filter(([name]) => name !== "repeat_of");
  const copies = members.flatMap(([name, value]) => {
    try {
      return [[name, JSON.parse(JSON.stringify(value))]];
    } catch {
      return [];
    }
  });
  return Object.fromEntries(copies);
}

/** Undoes the schema's changes. Those of the tool's own code, such as an account, still tell two calls apart. */
export function modelArguments({ tool, written, parsed }: ModelInput, args: JSONObject): JSONObject {
  const unused: unknown[] = [tool];

  /** Returns undefined for a value that only the schema made. */
  function undo(given: unknown, made: unknown, original: unknown, path: string): unknown {
    if (isObject(given) && isObject(made) && (isObject(original) || original === undefined)) {
      const members = undoMembers(given, made, original ?? {}, path);
      return original === undefined && Object.keys(members).length === 0 ? undefined : members;
    }
    if (Array.isArray(given) && hasLength(made, given.length) && hasLength(original, given.length)) {
      return given.map((item, i) => undo(item, made[i], original[i], `${path}/${i}`));
    }
    if (isDeepStrictEqual(given, made)) {
      return original;
    }
    unused.push([path, original]);
    return given;
  }

  function undoMembers(given: JSONObject, made: JSONObject, original: JSONObject, path: string): JSONObject {
    const own = (object: JSONObject, name: string): unknown => (Object.hasOwn(object, name) ? object[name] : undefined);
    const members: [string, unknown][] = [];
    for (const name of Object.keys({ ...given, ...made, ...original }).sort()) {
      if (Object.hasOwn(given, name)) {
        members.push([name, undo(given[name], own(made, name), own(original, name), `${path}/${name}`)]);
      } else {
        unused.push([`${path}/${name}`, own(original, name)]);
      }
    }
    return Object.fromEntries(members.filter(([, value]) => value !== undefined));
  }

  const undone = undoMembers(args, parsed, written, "");
  const sent = JSON.stringify(undone).length <= LONGEST_SENT ? undone : { "toolgate/digest": digestOf(undone) };
  return { ...sent, [UNUSED]: digestOf(unused) };
}

function hasLength(value: unknown, length: number): value is unknown[] {
  return Array.isArray(value) && value.length === length;
}

/** Hides the model's input in what a schema has made of it, for a framework that hands on only that. */
export function withInput(parsed: unknown, input: ModelInput | undefined): unknown {
  if (!isObject(parsed)) {
    return parsed;
  }
  const marked = Object.isExtensible(parsed)
    ? parsed
    : Object.assign(Object.create(Object.getPrototypeOf(parsed)), parsed);
  return Object.defineProperty(marked, INPUT, { value: input, configurable: true });
}

/** Returns what `withInput` has hidden. */
export function inputIn(parsed: unknown): ModelInput | undefined {
  return isObject(parsed) ? (parsed as { [INPUT]?: ModelInput })[INPUT] : undefined;
}
