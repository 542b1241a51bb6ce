/** One invocation's side of `begin`, `extend` and `finish`. */

import { randomUUID } from "node:crypto";
import { type Answer, type Grant, mayHaveRun, notRun, seconds } from "./answer.js";
import { inBackground } from "./background.js";
import { GatewayError, warn } from "./errors.js";
import type { Failure } from "./failure.js";
import { encodeLeniently } from "./json.js";
import { extend } from "./keeper.js";
import type { Transport } from "./transport.js";

const LARGEST_FINISH = 4_000_000;
const UNSTORED_RESULT = "The call succeeded, but its result was too large to store, or was not JSON.";

/** How one attempt of a function ended. */
export type Outcome = { result: unknown } | { error: Failure } | { suspended: true };

export const NOT_STARTED: Outcome = { error: { message: "it was cancelled before it started", side_effect: "none" } };

/** It changes when a running function's caller leaves, so that the gateway doubts that answer from the next call on. */
let processName = randomUUID();

/** The right to run a function once. From a grant until the last `finish`, it is extended in the background. */
export class Lease {
  readonly #transport: Transport;
  readonly #tool: string;
  readonly #secret = randomUUID();
  /** The latest grant is no older than this. */
  #askedAt = 0;

  constructor(transport: Transport, tool: string) {
    this.#transport = transport;
    this.#tool = tool;
  }

  async begin(request: object, signal: AbortSignal | undefined): Promise<Answer | Grant> {
    const path = "/v1/calls:begin";
    const whole = { ...request, lease: this.#secret, process: processName };
    this.#askedAt = Date.now();
    try {
      const answer = await this.#transport.request<Answer | Grant>({
        path,
        body: JSON.stringify(whole),
        slow: true,
        signal,
      });
      if (answer.next === "run") {
        this.#keepExtending(answer);
      }
      return answer;
    } catch (error) {
      if (signal?.aborted || (error instanceof GatewayError && error.maybeSent)) {
        // This withdraws what it may have claimed, which would otherwise become unknown.
        this.#deliverLater(path, JSON.stringify({ ...whole, caller_left: true }));
      }
      throw error;
    }
  }

  /** Reports whether a grant still holds. Once it has run out, the call may have been settled and made again. */
  async holds(grant: Grant): Promise<boolean> {
    if (Date.now() - this.#askedAt < (1000 * seconds(grant.timeout)) / 2) {
      return true;
    }
    const answer = await extend(this.#transport, grant.id, this.#secret).catch(() => undefined);
    return answer?.next === "run";
  }

  /** Tells the gateway that nobody waits for the function that is running. */
  noteCallerLeft(grant: Grant): void {
    processName = randomUUID();
    this.#keepExtending(grant, true);
  }

  /** Reports an outcome, and never throws. The gateway may answer that the function is to run again. */
  async finish(grant: Grant, outcome: Outcome, signal: AbortSignal | undefined): Promise<Answer | Grant> {
    const path = `/v1/calls/${grant.id}:finish`;
    const report = { lease: this.#secret, attempt: grant.attempt, caller_left: signal?.aborted ?? false };
    this.#askedAt = Date.now();
    try {
      let answer = await this.#sendReport(path, report, outcome);
      if (signal?.aborted && !report.caller_left) {
        // The caller left while the report was under way, so the answer is lost after all.
        answer = await this.#sendReport(path, { ...report, caller_left: true }, outcome);
      }
      if (answer.next === "run") {
        this.#keepExtending(answer);
      } else {
        inBackground({ do: "release", lease: this.#secret });
      }
      return answer;
    } catch (error) {
      warn(`the gateway has not recorded how ${this.#tool} ended (call ${grant.id}): ${error}`);
      // After a failure, nobody is left to make another attempt.
      const late = { ...report, caller_left: signal?.aborted || !("result" in outcome) };
      this.#deliverLater(path, encodeReport(late, outcome));
      return { ...this.#unrecorded(grant, outcome), id: grant.id };
    }
  }

  async #sendReport(path: string, report: object, outcome: Outcome): Promise<Answer | Grant> {
    try {
      return await this.#transport.request({ path, body: encodeReport(report, outcome) });
    } catch (error) {
      if (error instanceof GatewayError && (error.status === 400 || error.status === 413)) {
        return this.#transport.request({ path, body: encodeReport(report, shortened(outcome)) });
      }
      throw error;
    }
  }

  #keepExtending({ id, timeout }: Grant, callerLeft = false): void {
    inBackground({ do: "extend", gateway: this.#transport.options, lease: this.#secret, id, timeout, callerLeft });
  }

  #deliverLater(path: string, body: string): void {
    inBackground({ do: "deliver", gateway: this.#transport.options, lease: this.#secret, path, body });
  }

  /** The answer to an outcome that the gateway has not judged. A result stands: a caller told otherwise would retry. */
  #unrecorded(grant: Grant, outcome: Outcome): Answer {
    if ("result" in outcome) {
      return { status: "succeeded", side_effect: "done", next: "continue" };
    }
    return outcome === NOT_STARTED && grant.attempt === 1 ? notRun(this.#tool) : mayHaveRun(this.#tool);
  }
}

function encodeReport(report: object, outcome: Outcome): string {
  try {
    const body = encodeLeniently({ ...report, ...outcome });
    if (Buffer.byteLength(body) <= LARGEST_FINISH) {
      return body;
    }
  } catch {
    // The function has run, whatever is wrong with its result.
  }
  return encodeLeniently({ ...report, ...shortened(outcome) });
}

/** Returns an outcome without the parts that the gateway may refuse. */
function shortened(outcome: Outcome): Outcome {
  if ("error" in outcome) {
    return { error: { ...outcome.error, headers: {}, body: "" } };
  }
  return "result" in outcome ? { result: UNSTORED_RESULT } : outcome;
}
