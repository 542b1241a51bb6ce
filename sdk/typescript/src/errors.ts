import { type Answer, awaitsApproval, seconds } from "./answer.js";

/** A call did not succeed. Give `message` to the model, which reads what to do next in it. */
export class CallError extends Error {
  override name = "CallError";
  /** The gateway's whole answer. */
  readonly answer: Answer;
  readonly next: Answer["next"];
  /** The cause, such as `duplicate` or `outcome_unknown`. */
  readonly code: string;
  readonly status: Answer["status"];
  readonly sideEffect: Answer["side_effect"];
  readonly id: string | undefined;
  /** The earlier call for whose sake this one was refused. */
  readonly twin: string | undefined;
  /** The seconds to wait before calling again. */
  readonly retryAfter: number | undefined;
  /** Markdown for a person, if the call passed a limit of its run. */
  readonly handover: string | undefined;
  readonly awaitsApproval: boolean;

  constructor(answer: Answer, cause?: unknown) {
    super(answer.message, cause === undefined ? {} : { cause });
    this.answer = answer;
    this.next = answer.next;
    this.code = answer.code ?? "";
    this.status = answer.status;
    this.sideEffect = answer.side_effect;
    this.id = answer.id;
    this.twin = answer.twin;
    this.retryAfter = answer.retry_after === undefined ? undefined : seconds(answer.retry_after);
    this.handover = answer.handover;
    this.awaitsApproval = awaitsApproval(answer);
  }

  /** Frameworks show this to the model, and its first word must be the verdict. */
  override toString(): string {
    return this.message;
  }
}

/** Throw this in a guarded function that is sure that it changed nothing, so that the call may be made again. */
export class NotApplied extends Error {
  override name = "NotApplied";
}

/** A fault of the program's, such as a wrong token or a bad definition. The call did not run. */
export class GatewayError extends Error {
  override name = "GatewayError";
  /** The HTTP status of the gateway's refusal, if there was one. */
  readonly status: number | undefined;
  /** Whether the gateway may have acted on this request, or on an earlier copy of it. */
  maybeSent: boolean;

  constructor(message: string, details: { status?: number; maybeSent?: boolean; cause?: unknown } = {}) {
    super(message, details);
    this.status = details.status;
    this.maybeSent = details.maybeSent ?? false;
  }
}

/** The gateway gave no answer, however often it was asked. */
export class Unreachable extends GatewayError {}

/** Tells the program's developer of something that no caller is told. */
export function warn(message: string): void {
  process.emitWarning(message, "ToolgateWarning");
}
