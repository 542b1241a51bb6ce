/** The argument by which a model says that a duplicate is meant. The adapters add it to a tool's own schema. */

import { isObject, type JSONObject } from "./json.js";

export const REPEAT_OF_HELP: string =
  "Leave this out. Only after a call is refused as a duplicate and must really happen again, " +
  "give the earlier call's id here.";

/** Adds `repeat_of` to an object's schema. A provider's strict mode requires every property, so there it may be null. */
export function offerRepeatOf<Schema extends object>(schema: Schema, strict: boolean): Schema {
  const { type, properties = {}, required = [] } = schema as JSONObject;
  if (type !== "object" || !isObject(properties) || "repeat_of" in properties || !Array.isArray(required)) {
    return schema;
  }
  const repeat_of = { type: strict ? ["string", "null"] : "string", description: REPEAT_OF_HELP };
  const offered = { ...schema, properties: { ...properties, repeat_of } };
  return strict ? { ...offered, required: [...required, "repeat_of"] } : offered;
}

/** Parts a model's input into the tool's own arguments and the `repeat_of` that an adapter offered. */
export function splitRepeatOf<Input>(input: Input, wasOffered: boolean): { args: Input; repeatOf: unknown } {
  if (!wasOffered || !isObject(input) || !("repeat_of" in input)) {
    return { args: input, repeatOf: undefined };
  }
  const { repeat_of, ...args } = input;
  return { args: args as Input, repeatOf: repeat_of };
}

/** Puts `repeat_of` back, once the tool's own schema has checked the rest. */
export function joinRepeatOf(args: unknown, repeatOf: unknown): unknown {
  return repeatOf && isObject(args) ? { ...args, repeat_of: repeatOf } : args;
}
