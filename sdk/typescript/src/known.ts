/** What the adapters need to know of a gateway's tools. They match a framework's tool to one by its name. */

import { type Answer, notRun } from "./answer.js";
import { defaultsOf } from "./defaults.js";
import { Unreachable } from "./errors.js";
import { argumentsAsJSON, type JSONObject } from "./json.js";
import { newFunctionRequest, newRequest } from "./scope.js";
import type { Transport } from "./transport.js";

/** The functions that a `Gateway` guards, and the hosted tools that it has listed. */
export class KnownTools {
  readonly #transport: Transport;
  /** A hosted tool has no definition. */
  readonly #definitions = new Map<string, JSONObject | undefined>();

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
    const definition = this.#definitions.get(name);
    const describe = definition === undefined ? newRequest : newFunctionRequest;
    const request = { ...describe(name, argumentsAsJSON(name, args)), definition };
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
