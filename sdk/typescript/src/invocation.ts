/** Runs a function when, and as often as, the gateway says. */

import { setTimeout as sleep } from "node:timers/promises";
import { type Answer, type Grant, notRun, seconds } from "./answer.js";
import { Unreachable, warn } from "./errors.js";
import { describe, isFetchResponse, isPause } from "./failure.js";
import { withWholeResult } from "./hosted.js";
import { argumentsAsJSON, type JSONObject, tagOf, withOwnValues } from "./json.js";
import { Lease, NOT_STARTED, type Outcome } from "./lease.js";
import { type CallRequest, currentScope, currentSignal, newFunctionRequest, requireSuccess, scoped } from "./scope.js";
import type { Transport } from "./transport.js";

/** One call of a guarded function. */
export class Invocation {
  readonly #transport: Transport;
  readonly #tool: string;
  readonly #action: (args: JSONObject) => unknown;
  readonly #lease: Lease;
  readonly #signal = currentSignal();
  readonly #inside = currentScope().inside ?? [];

  /** How the latest attempt that started has ended. */
  #ending: { returned: unknown } | { thrown: unknown } | undefined;

  constructor(transport: Transport, tool: string, action: (args: JSONObject) => unknown) {
    this.#transport = transport;
    this.#tool = tool;
    this.#action = action;
    this.#lease = new Lease(transport, tool);
  }

  async run(args: object, definition: JSONObject): Promise<unknown> {
    const request = newFunctionRequest(this.#tool, argumentsAsJSON(this.#tool, args));
    const own = { ...args };
    let answer = await this.#begin(request, definition);
    const granted = (answer.next === "run" && answer.arguments) || {};
    while (answer.next === "run") {
      const outcome = await this.#attempt(answer, () => withOwnValues(structuredClone(granted), own));
      answer = await this.#lease.finish(answer, outcome, this.#signal);
    }
    if (this.#ending === undefined || "thrown" in this.#ending) {
      answer = await withWholeResult(this.#transport, answer, request);
    }
    return this.#conclude(request, answer);
  }

  async #begin(request: CallRequest, definition: JSONObject): Promise<Answer | Grant> {
    this.#signal?.throwIfAborted();
    // A function that calls its own tool may be its own twin, and would wait for itself for ever.
    const wait = this.#inside.includes(this.#tool) ? "1s" : undefined;
    try {
      return await this.#lease.begin({ ...request, definition, wait }, this.#signal);
    } catch (error) {
      if (!(error instanceof Unreachable)) {
        throw error;
      }
      warn(`${this.#tool} was not run: ${error.message}`);
      this.#ending = { thrown: error };
      return notRun(this.#tool);
    }
  }

  async #attempt(grant: Grant, args: () => JSONObject): Promise<Outcome> {
    const signal = this.#signal;
    if (grant.retry_after !== undefined) {
      await sleep(1000 * seconds(grant.retry_after), undefined, signal && { signal }).catch(() => {});
    }
    if (!(await this.#lease.holds(grant)) || signal?.aborted) {
      return NOT_STARTED;
    }
    const noteCallerLeft = (): void => this.#lease.noteCallerLeft(grant);
    signal?.addEventListener("abort", noteCallerLeft);
    try {
      const returned = await this.#callFunction(grant, args());
      this.#ending = { returned };
      return { result: returned };
    } catch (thrown) {
      this.#ending = { thrown };
      if (isPause(thrown)) {
        return { suspended: true };
      }
      const error = await describe(thrown);
      // An abort's reason may be any value, and it may have cut a request short.
      const wasCutShort = signal?.aborted && thrown === signal.reason;
      return { error: wasCutShort ? { ...error, kind: error.kind ?? "connection" } : error };
    } finally {
      signal?.removeEventListener("abort", noteCallerLeft);
    }
  }

  async #callFunction({ id, attempt }: Grant, args: JSONObject): Promise<unknown> {
    // The program's key and its word to repeat are for this call, and not for those that the function makes.
    const scope = { call: { id, attempt }, inside: [...this.#inside, this.#tool], key: undefined, repeatOf: undefined };
    const returned = await scoped(scope, () => this.#action(args));
    if (tagOf(returned).endsWith("Generator")) {
      throw new TypeError(`${this.#tool} returned a generator, whose body would run after its call had ended`);
    }
    if (isFetchResponse(returned) && returned.status >= 400) {
      throw returned; // fetch does not throw for a failure, which must not be recorded as a success
    }
    return returned;
  }

  #conclude(request: CallRequest, answer: Answer): unknown {
    const ending = this.#ending;
    if (ending === undefined) {
      this.#signal?.throwIfAborted();
    }
    const thrown = ending !== undefined && "thrown" in ending ? ending.thrown : undefined;
    if (isPause(thrown)) {
      throw thrown;
    }
    requireSuccess(request, answer, thrown);
    return ending !== undefined && "returned" in ending ? ending.returned : answer.result;
  }
}
