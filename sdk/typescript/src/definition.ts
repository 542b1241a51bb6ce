/** What the gateway is told about a function. */

import { isObject, type JSONObject } from "./json.js";

/** A schema that can give its JSON Schema, as those of Zod 4.2 and ArkType can. */
interface StandardJSONSchema {
  "~standard": { jsonSchema: { input(options: { target: "draft-2020-12" }): JSONObject } };
}

/** A tool's settings, as in the gateway's configuration but in camel case. Durations are strings, such as `"30s"`. */
export interface ToolSettings {
  description?: string;
  /** A `write`, which is the default, is never run twice. The other classes are retried. */
  effect?: "read" | "idempotent" | "keyed" | "write";
  /** The arguments that say what the same job is. */
  identity?: readonly string[];
  identityScope?: "user" | "token";
  repeatWindow?: string;
  /** With one, the gateway checks and repairs the arguments before the function sees them. */
  inputSchema?: JSONObject | StandardJSONSchema;
  /** How long after this process has died its call becomes unknown. */
  timeout?: string;
  /** A condition under which a person must approve the call, such as `"args.amount > 1000"`. */
  approval?: string;
  /** The arguments that the gateway compares, but never shows. */
  sensitive?: readonly string[];
  /** The function changes nothing before a pause of its framework's. */
  pausesFirst?: boolean;
  /** Any other setting of a function tool, such as `retry`. */
  [setting: string]: unknown;
}

export function definitionOf(settings: ToolSettings): JSONObject {
  const entries = Object.entries(settings).map(([name, value]) => [
    name.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`),
    isObject(value) && "~standard" in value ? jsonSchemaOf(name, value) : value,
  ]);
  return Object.fromEntries(entries);
}

function jsonSchemaOf(setting: string, schema: JSONObject): JSONObject {
  const converted = ownJSONSchema(schema);
  if (converted === undefined) {
    throw new TypeError(`${setting} can't give its JSON Schema; convert it first`);
  }
  return converted;
}

/** Returns a schema's own account of its input, if it can give one. */
function ownJSONSchema(schema: unknown): JSONObject | undefined {
  const standard = (schema as { "~standard"?: Partial<StandardJSONSchema["~standard"]> } | undefined)?.["~standard"];
  return standard?.jsonSchema?.input({ target: "draft-2020-12" });
}
