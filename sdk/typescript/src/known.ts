/** What the adapters need to know of a gateway's tools. They match a framework's tool to one by its name. */

import { type Answer, awaitsApproval } from "./answer.js";
import { Unreachable } from "./errors.js";
import { argumentsAsJSON, type JSONObject } from "./json.js";
import { newRequest } from "./scope.js";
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

  has(name: string): boolean {
    return this.#definitions.has(name);
  }

  /** Reports whether a tool's schema needs a `repeat_of`. A hosted tool's schema comes with one. */
  needsRepeatOf(name: string): boolean {
    const definition = this.#definitions.get(name);
    return definition !== undefined && definition.effect !== "read" && definition.effect !== "idempotent";
  }

  /** Reports whether a call has to wait for a person, and if so asks for one. It claims nothing. */
  async openApproval(name: string, args: unknown): Promise<boolean> {
    const request = { ...newRequest(name, argumentsAsJSON(name, args)), definition: this.#definitions.get(name) };
    try {
      const body = JSON.stringify(request);
      return awaitsApproval(await this.#transport.request<Answer>({ path: "/v1/calls:begin", body }));
    } catch (error) {
      if (error instanceof Unreachable) {
        return false; // the call itself will say so
      }
      throw error;
    }
  }
}
