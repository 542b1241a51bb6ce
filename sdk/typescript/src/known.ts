/** What the adapters need to know of a gateway's tools. They match a framework's tool to one by its name. */

import { type Answer, notRun } from "./answer.js";
import { computedDefault, defaultsOf } from "./defaults.js";
import { ownJSONSchema } from "./definition.js";
import { Unreachable } from "./errors.js";
import { argumentsAsJSON, type JSONObject } from "./json.js";
import { newRequest } from "./scope.js";
import type { Transport } from "./transport.js";

/** The functions that a `Gateway` guards, and the hosted tools that it has listed. */
export class KnownTools {
  readonly #transport: Transport;
  /** A hosted tool has no definition. */
  readonly #definitions = new Map<string, JSONObject | undefined>();
  readonly #checked = new WeakSet<JSONObject>();

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  add(name: string, definition?: JSONObject): void {
    this.#definitions.set(name, definition);
  }

  /** Gives a function that has no schema of its own the defaults that its framework fills in. */
  addDefaults(name: string, schemaOf: () => unknown): void {
    const definition = this.#definitions.get(name);
    if (definition !== undefined) {
      definition.input_schema ??= defaultsOf(schemaOf);
    }
  }

  /** Refuses a function that is known by all its arguments, if its framework would compute one of them. */
  checkDefaults(name: string, schema: unknown, convert: () => unknown): void {
    const definition = this.#definitions.get(name);
    if (definition === undefined || this.#checked.has(definition) || !this.needsRepeatOf(name)) {
      return;
    }
    const hasIdentity = Array.isArray(definition.identity) && definition.identity.length > 0;
    const isCompared = !hasIdentity && definition.twins !== "allow";
    // Each conversion leaves out some defaults that the other shows.
    const member = isCompared ? (computedDefault(convert) ?? computedDefault(() => ownJSONSchema(schema))) : undefined;
    if (member !== undefined) {
      throw new TypeError(
        `the default of ${member} is computed or is the time, so a retry of ${name} could differ and run again; ` +
          "make it optional and compute it in the function, or give the function an identity",
      );
    }
    this.#checked.add(definition);
  }

  has(name: string): boolean {
    return this.#definitions.has(name);
  }

  /** Reports whether a tool's schema needs a `repeat_of`. A hosted tool's schema comes with one. */
  needsRepeatOf(name: string): boolean {
    const definition = this.#definitions.get(name);
    return definition !== undefined && definition.effect !== "read" && definition.effect !== "idempotent";
  }

  /** Returns how a call stands, and opens its approval if it needs one. It claims nothing. */
  async ask(name: string, args: unknown): Promise<Answer> {
    const request = { ...newRequest(name, argumentsAsJSON(name, args)), definition: this.#definitions.get(name) };
    try {
      return await this.#transport.request({ path: "/v1/calls:begin", body: JSON.stringify(request) });
    } catch (error) {
      if (error instanceof Unreachable) {
        return notRun(name);
      }
      throw error;
    }
  }
}
