/** Tells the gateway a framework's defaults, so that a call still meets its twins after its tool has gained a parameter. */

import { isObject, type JSONObject } from "./json.js";

/** Leaves room for the rest of a definition, of which the gateway takes 64 KB. */
const MAX_BYTES = 48_000;

const TYPES = ["array", "boolean", "integer", "null", "number", "object", "string"];

/** Returns a schema that checks nothing, but has another's defaults. There is none if they can't be sent. */
export function defaultsOf(schemaOf: () => unknown): JSONObject | undefined {
  try {
    const outline = new Outline(schemaOf());
    const text = JSON.stringify({ type: "object", $defs: outline.definitions });
    return Buffer.byteLength(text) <= MAX_BYTES ? JSON.parse(text) : undefined;
  } catch {
    return undefined; // the framework may take a schema that JSON can't hold
  }
}

/** A copy of the few keywords that lead to defaults. A model's provider takes schemas that a validator would refuse. */
class Outline {
  readonly definitions: Record<string, JSONObject> = {};
  readonly #root: unknown;
  readonly #names = new Map<string, string>();

  constructor(root: unknown) {
    this.#root = root;
    this.definitions["toolgate-defaults"] = this.#copy(root);
  }

  #copy(schema: unknown): JSONObject {
    if (!isObject(schema)) {
      return {};
    }
    const { $ref, properties, required, additionalProperties, items, prefixItems } = schema;
    const choices = [schema.anyOf, schema.oneOf, schema.allOf].filter(Array.isArray).flat();
    const types = TYPES.filter((name) => [schema.type].flat().includes(name));
    const names = Array.isArray(required) ? [...new Set(required.map(String))] : [];
    return {
      type: types.length > 0 ? types : undefined,
      default: schema.default,
      const: schema.const,
      $ref: typeof $ref === "string" ? this.#refer($ref) : undefined,
      properties: isObject(properties) ? this.#copyEach(properties, names) : undefined,
      required: names.length > 0 ? names : undefined,
      additionalProperties: isObject(additionalProperties) ? this.#copy(additionalProperties) : undefined,
      items: isObject(items) ? this.#copy(items) : undefined,
      prefixItems: this.#copyList([prefixItems, items].find(Array.isArray) ?? []),
      anyOf: this.#copyList(choices),
    };
  }

  #copyList(schemas: unknown[]): JSONObject[] | undefined {
    return schemas.length > 0 ? schemas.map((schema) => this.#copy(schema)) : undefined;
  }

  #copyEach(schemas: JSONObject, required: string[]): JSONObject {
    const copies = Object.entries(schemas).map(([name, schema]) => {
      const copy = this.#copy(schema);
      // Zod states no default for an object that it makes from its members' own.
      const isMadeOfDefaults = required.includes(name) && copy.default === undefined && hasOnlyDefaults(copy);
      return [name, isMadeOfDefaults ? { ...copy, default: {} } : copy];
    });
    return Object.fromEntries(copies);
  }

  /** Copies what a reference points at only once, since a schema may contain itself. */
  #refer(reference: string): string {
    let name = this.#names.get(reference);
    if (name === undefined) {
      name = String(this.#names.size);
      this.#names.set(reference, name);
      this.definitions[name] = this.#copy(this.#follow(reference));
    }
    return `#/$defs/${name}`;
  }

  #follow(reference: string): unknown {
    const [, ...steps] = decodeURIComponent(reference.slice(reference.indexOf("#"))).split("/");
    const enter = (part: unknown, step: string): unknown =>
      (part as JSONObject | undefined)?.[step.replaceAll("~1", "/").replaceAll("~0", "~")];
    return reference.includes("#") ? steps.reduce(enter, this.#root) : undefined;
  }
}

function hasOnlyDefaults({ properties }: JSONObject): boolean {
  return (
    isObject(properties) && Object.values(properties).every((part) => isObject(part) && part.default !== undefined)
  );
}
