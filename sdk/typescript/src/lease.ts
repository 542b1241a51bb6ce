/** One invocation's side of `begin`, `extend` and `finish`. */

import { randomUUID } from "node:crypto";
import { type Answer, type Grant, mayHaveRun, notRun, seconds } from "./answer.js";
import { inBackground } from "./background.js";
import { GatewayError, Unreachable, warn } from "./errors.js";
import type { Failure } from "./failure.js";
import { encodeLeniently } from "./json.js";
import { extend } from "./keeper.js";
import type { Transport } from "./transport.js";

const LARGEST_FINISH = 4_000_000;
const UNSTORED_RESULT = "The call succeeded, but its result was too large to store, or was not JSON.";

/** How one attempt of a function ended. */
export type Outcome = { result: unknown } | { error: Failure } | { suspended: true };

export const NOT_STARTED: Outcome = { error: { message: "it was cancelled before it started", side_effect: "none" } };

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
    const body = JSON.stringify({ ...request, lease: this.#secret });
    this.#askedAt = Date.now();
    return this.#keep(await this.#transport.request({ path: "/v1/calls:begin", body, slow: true, signal }));
  }

  /** Reports whether a grant still holds. Once it has run out, the call may have been settled and made again. */
  async holds(grant: Grant): Promise<boolean> {
    if (Date.now() - this.#askedAt < (1000 * seconds(grant.timeout)) / 2) {
      return true;
    }
    const answer = await extend(this.#transport, grant.id, this.#secret).catch(() => undefined);
    return answer?.next === "run";
  }

  /** Reports an outcome, and never throws. The gateway may answer that the function is to run again. */
  async finish(grant: Grant, outcome: Outcome, callerHasLeft: boolean): Promise<Answer | Grant> {
    const report = { lease: this.#secret, attempt: grant.attempt, caller_left: callerHasLeft };
    const path = `/v1/calls/${grant.id}:finish`;
    const brief = (): string => encodeLeniently({ ...report, ...shortened(outcome) });
    let body = encodeIfItFits({ ...report, ...outcome }) ?? brief();
    this.#askedAt = Date.now();
    try {
      const answer = await this.#transport.request<Answer | Grant>({ path, body }).catch((error: unknown) => {
        if (!(error instanceof GatewayError && (error.status === 400 || error.status === 413))) {
          throw error;
        }
        body = brief();
        return this.#transport.request<Answer | Grant>({ path, body });
      });
      return this.#keep(answer, true);
    } catch (error) {
      warn(`the gateway has not recorded how ${this.#tool} ended (call ${grant.id}): ${error}`);
      const lease = this.#secret;
      const gateway = this.#transport.options;
      inBackground(
        error instanceof Unreachable ? { do: "finish", gateway, lease, id: grant.id, body } : { do: "release", lease },
      );
      return { ...this.#unrecorded(grant, outcome), id: grant.id };
    }
  }

  #keep(answer: Answer | Grant, wasHeld = false): Answer | Grant {
    const lease = this.#secret;
    if (answer.next === "run") {
      inBackground({ do: "extend", gateway: this.#transport.options, lease, id: answer.id, timeout: answer.timeout });
    } else if (wasHeld) {
      inBackground({ do: "release", lease });
    }
    return answer;
  }

  /** The answer to an outcome that the gateway has not judged. A result stands: a caller told otherwise would retry. */
  #unrecorded(grant: Grant, outcome: Outcome): Answer {
    if ("result" in outcome) {
      return { status: "succeeded", side_effect: "done", next: "continue" };
    }
    return outcome === NOT_STARTED && grant.attempt === 1 ? notRun(this.#tool) : mayHaveRun(this.#tool);
  }
}

function encodeIfItFits(report: object): string | undefined {
  try {
    const body = encodeLeniently(report);
    return Buffer.byteLength(body) <= LARGEST_FINISH ? body : undefined;
  } catch {
    return undefined; // the function has run, whatever is wrong with its result
  }
}

/** Returns an outcome without the parts that the gateway may refuse. */
function shortened(outcome: Outcome): Outcome {
  if ("error" in outcome) {
    return { error: { ...outcome.error, headers: {}, body: "" } };
  }
  return "result" in outcome ? { result: UNSTORED_RESULT } : outcome;
}
