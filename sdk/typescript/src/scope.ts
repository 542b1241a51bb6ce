/** What a call takes from its surroundings: the run, the user, the key, and the model's tool call. */

import { AsyncLocalStorage } from "node:async_hooks";
import type { Answer } from "./answer.js";
import { CallError } from "./errors.js";
import { digestOf, type JSONObject } from "./json.js";
import { type ModelInput, modelArguments, UNUSED } from "./model-input.js";

const LONGEST_LABEL = 255;

/** The call for which a guarded function is running. */
export interface Call {
  /** The same in every attempt and resend, so it serves as an upstream's idempotency key. */
  readonly id: string;
  /** Counted from 1. */
  readonly attempt: number;
}

/** The person or tenant for whom calls are made. */
export interface Caller {
  user?: string | undefined;
  /** The user's own secrets, by name, for the upstreams of hosted tools. */
  credentials?: Record<string, string> | undefined;
}

export interface CallOptions {
  /** An idempotency key. A call under a key that has been used gets the first call's answer. */
  key?: string | undefined;
  /** The id of a twin that is to be repeated on purpose. */
  repeatOf?: string | undefined;
  /** Keeps the function from starting. One that has started runs to its end, and its answer counts as lost. */
  signal?: AbortSignal | undefined;
}

/** The fields that every kind of call has. */
export interface CallRequest {
  tool: string;
  arguments: JSONObject;
  run: string | undefined;
  user: string | undefined;
  tool_call_id: string | undefined;
  repeat_of: string | undefined;
  idempotency_key: string | undefined;
  /** Only a function's call has one. */
  model_arguments: JSONObject | undefined;
}

/** One tool call of a model's, as an adapter describes it. */
export interface ToolCallFacts {
  tool: string;
  id: string | undefined;
  /** Tells this turn from the run's others, since some providers number their calls anew in each. */
  step?: string | undefined;
  run?: string | undefined;
  /** The `repeat_of` that the model gave, which the tool's own schema knows nothing of. */
  repeatOf?: unknown;
  signal?: AbortSignal | undefined;
}

/** One run of a framework's tool, and what came of the guarded calls that it made. */
export class ToolCall {
  readonly facts: ToolCallFacts;
  /** What the gateway has to say to the model beside a result. */
  warning = "";
  /** The model's arguments, once the tool's schema has read them. */
  input: ModelInput | undefined;
  readonly #usedKeys = new Set<string | undefined>();

  constructor(facts: ToolCallFacts, input?: ModelInput) {
    this.facts = facts;
    this.input = input;
  }

  /** Returns a key that is the same when the framework runs this tool call again. */
  key(request: CallRequest): string | undefined {
    const { id, step } = this.facts;
    if (!id || !step || !request.run) {
      return undefined;
    }
    // What the function is not given, such as a token from a middleware, may change when the tool runs again.
    const { [UNUSED]: _, ...args } = request.model_arguments ?? request.arguments;
    const digest = digestOf([request.run, request.user, step, id, request.tool, args]);
    let count = 1;
    while (this.#usedKeys.has(`${digest}-${count}`)) {
      count++;
    }
    return `${digest}-${count}`;
  }

  /** An equal call after a success is a new one, as when a tool polls. After a failure it is a retry. */
  succeeded(request: CallRequest, answer: Answer): void {
    this.#usedKeys.add(request.idempotency_key);
    this.warning = answer.warning ?? this.warning;
  }
}

export interface Scope extends Caller, CallOptions {
  run?: string | undefined;
  toolCall?: ToolCall | undefined;
  call?: Call;
  /** The names of the guarded functions that are running around this code. */
  inside?: readonly string[];
}

const storage = new AsyncLocalStorage<Scope>();

export function currentScope(): Scope {
  return storage.getStore() ?? {};
}

/** Runs an action, and all that it starts, in a changed scope. */
export function scoped<T>(changes: Scope, action: () => T): T {
  return storage.run({ ...currentScope(), ...changes }, action);
}

/** Returns the call for which the guarded function around this code is running. */
export function currentCall(): Call {
  const { call } = currentScope();
  if (call === undefined) {
    throw new Error("currentCall() works only inside a guarded function");
  }
  return call;
}

/** Returns a signal that is aborted when the current call's caller has left. */
export function currentSignal(): AbortSignal | undefined {
  const { signal, toolCall } = currentScope();
  const frameworks = toolCall?.facts.signal;
  return signal && frameworks ? AbortSignal.any([signal, frameworks]) : (signal ?? frameworks);
}

/** Describes a call to a guarded function in the current scope. */
export function newFunctionRequest(tool: string, args: JSONObject): CallRequest {
  const input = currentScope().toolCall?.input;
  return newRequest(tool, args, input && modelArguments(input, args));
}

/** Describes a call in the current scope. What the program set outranks what the framework gave. */
export function newRequest(tool: string, args: JSONObject, written?: JSONObject): CallRequest {
  const scope = currentScope();
  const facts = scope.toolCall?.facts;
  const isRepeat = facts?.tool === tool && facts.repeatOf;
  const request: CallRequest = {
    tool,
    arguments: isRepeat ? { ...args, repeat_of: facts.repeatOf } : args,
    run: scope.run ?? facts?.run,
    user: scope.user,
    tool_call_id: facts?.id?.slice(0, LONGEST_LABEL), // some providers pack a signature into it
    repeat_of: scope.repeatOf,
    idempotency_key: scope.key,
    model_arguments: written,
  };
  request.idempotency_key ||= scope.toolCall?.key(request);
  return request;
}

/** Throws `CallError` unless the call succeeded. */
export function requireSuccess(request: CallRequest, answer: Answer, cause?: unknown): void {
  if (answer.next !== "continue") {
    throw new CallError(answer, cause);
  }
  currentScope().toolCall?.succeeded(request, answer);
}
