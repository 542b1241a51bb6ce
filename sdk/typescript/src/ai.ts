/**
 * The adapter for the Vercel AI SDK.
 *
 *     await gate.run("ticket-12", () => generateText({ model, messages, ...withToolgate(gate, { tools, stopWhen }) }));
 *
 * A `CallError` is left to the SDK, which makes it a `tool-error` part and gives the model its message unchanged.
 */

import {
  asSchema,
  type FlexibleSchema,
  type InferToolInput,
  jsonSchema,
  type ModelMessage,
  type PrepareStepFunction,
  type StopCondition,
  type Tool,
  type ToolResultPart,
  type ToolSet,
} from "ai";
import { type Answer, awaitsApproval } from "./answer.js";
import { CallError } from "./errors.js";
import type { Gateway } from "./gateway.js";
import { isObject, type JSONObject } from "./json.js";
import { inputIn, type ModelInput, snapshot, withInput } from "./model-input.js";
import { joinRepeatOf, offerRepeatOf, splitRepeatOf } from "./repeat-of.js";
import { scoped, ToolCall } from "./scope.js";

/** The settings of a loop that the adapter changes. */
export interface LoopSettings<Tools extends ToolSet> {
  tools: Tools;
  stopWhen?: StopCondition<NoInfer<Tools>> | StopCondition<NoInfer<Tools>>[];
  prepareStep?: PrepareStepFunction<NoInfer<Tools>>;
  experimental_refineToolInput?: { [Name in keyof NoInfer<Tools>]?: Refiner<InferToolInput<NoInfer<Tools>[Name]>> };
}

type Refiner<Input> = (input: Input) => Input | PromiseLike<Input>;

/** A loop's result, or its state so far. */
interface Loop {
  readonly steps: readonly { readonly content: readonly object[] }[];
}

/** What the SDK tells a tool of its call. */
interface CallContext {
  toolCallId: string;
  messages: ModelMessage[];
  abortSignal?: AbortSignal | undefined;
}

/** The warnings for the model, by the input of the call that earned each. */
const warnings = new WeakMap<object, string>();

/**
 * Returns settings to spread into those of `generateText`, `streamText` or `ToolLoopAgent`. With them the tools have a
 * key, pause for approval, and end the loop on `stop`.
 */
export function withToolgate<Tools extends ToolSet>(
  gate: Gateway,
  settings: LoopSettings<Tools>,
): NoInfer<LoopSettings<Tools> & { prepareStep: PrepareStepFunction<Tools> }> {
  const { tools, stopWhen, prepareStep, experimental_refineToolInput: refiners } = settings;
  const adapted = Object.entries(tools).map(([name, tool]) => [name, adapt(gate, name, tool)]);
  const hasStopped = (loop: Loop): boolean => stopOf(loop) !== undefined;
  return {
    ...settings,
    tools: Object.fromEntries(adapted),
    ...(stopWhen && { stopWhen: [stopWhen, hasStopped].flat() }),
    ...(refiners && { experimental_refineToolInput: keepingInput(refiners) }),
    // `stopWhen` is not asked after a call that was resumed, and can't be added to a default. The model then has one
    // more step, in which it can only answer.
    prepareStep: async (step) => {
      const prepared = await prepareStep?.(step);
      return endsInStop(step.messages) ? { ...prepared, toolChoice: "none" } : prepared;
    },
  };
}

/** Returns the gateway's own tools, for `withToolgate`. */
export async function hostedTools(gate: Gateway, names?: readonly string[]): Promise<ToolSet> {
  const tools = (await gate.tools(names)).map(({ name, description, inputSchema, callForModel }) => [
    name,
    { description, inputSchema: jsonSchema(inputSchema), execute: callForModel },
  ]);
  return Object.fromEntries(tools);
}

/** Returns the `stop` that ended a loop, if there was one. */
export function stopOf({ steps }: Loop): CallError | undefined {
  const errors = steps.flatMap((step) => step.content).map((part) => "error" in part && part.error);
  return errors.find((error): error is CallError => error instanceof CallError && error.next === "stop");
}

/** A refiner may return a new object, which must still say what the model wrote. */
function keepingInput<Refiners extends object>(refiners: Refiners): Refiners {
  const entries = Object.entries(refiners).map(([name, refine]: [string, Refiner<unknown> | undefined]) => [
    name,
    refine && (async (parsed: unknown) => withInput(await refine(parsed), inputIn(parsed))),
  ]);
  return Object.fromEntries(entries);
}

function endsInStop(messages: ModelMessage[]): boolean {
  const last = messages.at(-1);
  const results = last?.role === "tool" ? last.content.filter((part) => part.type === "tool-result") : [];
  return results.some(({ output }) => output.type === "error-text" && output.value.startsWith("STOP: "));
}

function adapt(gate: Gateway, name: string, tool: Tool): Tool {
  const { execute, needsApproval } = tool;
  if (execute === undefined) {
    return tool;
  }
  const offersRepeat = gate.known.needsRepeatOf(name);

  function start(input: unknown, context: CallContext): { args: unknown; toolCall: ToolCall } {
    const { args, repeatOf } = splitRepeatOf(input, offersRepeat);
    const step = stepOf(context);
    const facts = { tool: name, id: context.toolCallId, step, repeatOf, signal: context.abortSignal };
    const written = inputIn(input) ?? (offersRepeat ? resumedInput(name, input, context) : undefined);
    return { args, toolCall: new ToolCall(facts, written) };
  }

  const adapted: Tool = { ...tool };
  adapted.execute = (input, context) => {
    const { args, toolCall } = start(input, context);
    const output: unknown = scoped({ toolCall }, () => execute.call(tool, args, context));
    if (isObject(output) && Symbol.asyncIterator in output) {
      return iterateIn(toolCall, output as AsyncIterable<unknown>);
    }
    return Promise.resolve(output).finally(() => isObject(input) && warnings.set(input, toolCall.warning));
  };
  if (!gate.known.has(name)) {
    return adapted;
  }

  adapted.needsApproval = async (input, context) => {
    // The SDK asks this before every call, and a schema may be a promise.
    const schema = await asSchema(tool.inputSchema).jsonSchema;
    gate.known.addDefaults(name, () => schema);
    const { args, toolCall } = start(input, context);
    if (typeof needsApproval === "function" ? await needsApproval(args, context) : needsApproval) {
      return true;
    }
    const answer = await scoped({ toolCall }, () => gate.known.ask(name, args));
    return pausedAt(context) === undefined ? awaitsApproval(answer) : wasReallyPaused(answer);
  };
  adapted.toModelOutput = async (call) => {
    const output = (await tool.toModelOutput?.(call)) ?? plainOutput(call.output);
    return withWarning(output, isObject(call.input) ? warnings.get(call.input) : undefined);
  };
  if (offersRepeat) {
    adapted.inputSchema = guardedSchema(name, tool.inputSchema, tool.strict ?? false);
  }
  return adapted;
}

/**
 * On resuming, version 6 asks again, and takes a no to mean that a client forged the pause in its messages. That
 * matters if the gateway has never seen the call, and would run it.
 */
function wasReallyPaused(answer: Answer): boolean {
  if (answer.code === "gateway_unavailable") {
    throw new CallError(answer); // the program can resume again later
  }
  return answer.code !== "ready" || Boolean(answer.id);
}

/** Names a turn by its position, and by the user's last words, since a program may send only the latest messages. */
function stepOf(context: CallContext): string {
  const said = context.messages.findLast((message) => message.role === "user")?.content ?? "";
  const words = typeof said === "string" ? said : said.map((part) => (part.type === "text" ? part.text : "")).join("");
  return `${pausedAt(context) ?? context.messages.length}/${words}`;
}

/** Returns the position of the model's message that holds a call, if the call is being resumed after a pause. */
function pausedAt(context: CallContext): number | undefined {
  const position = context.messages.findLastIndex((message) => message.role === "assistant");
  const kinds = ownParts(context, position).map(({ type }) => type);
  // With a result, that was an earlier call with the same id.
  return kinds.includes("tool-approval-request") && !kinds.includes("tool-result") ? position : undefined;
}

/** The request for an approval keeps what the model wrote, if the schema changed it. */
function resumedInput(tool: string, parsed: unknown, context: CallContext): ModelInput | undefined {
  const position = pausedAt(context);
  if (position === undefined) {
    return undefined;
  }
  const request = ownParts(context, position).find(({ type }) => type === "tool-approval-request");
  return { tool, written: snapshot(request?.inputSchemaInput ?? parsed), parsed: snapshot(parsed) };
}

/** Returns the parts that are about a call, from a position of the messages on. */
function ownParts({ toolCallId, messages }: CallContext, position: number): JSONObject[] {
  const parts = messages.slice(position).flatMap((message): unknown => message.content);
  return parts.filter(isObject).filter((part) => part.toolCallId === toolCallId);
}

/** A generator's body runs in the scope of whoever asks for its next value. */
function iterateIn(toolCall: ToolCall, values: AsyncIterable<unknown>): AsyncIterable<unknown> {
  const iterator = values[Symbol.asyncIterator]();
  const next = (): Promise<IteratorResult<unknown>> => scoped({ toolCall }, () => iterator.next());
  return {
    [Symbol.asyncIterator]: () => ({ next, return: iterator.return?.bind(iterator) }) as AsyncIterator<unknown>,
  };
}

/** Offers `repeat_of`, and notes what the model wrote. */
function guardedSchema(name: string, own: FlexibleSchema<unknown>, strict: boolean): FlexibleSchema<unknown> {
  const schema = asSchema(own);
  return jsonSchema(async () => offerRepeatOf(await schema.jsonSchema, strict), {
    validate: async (input) => {
      const { args, repeatOf } = splitRepeatOf(input, true);
      const written = snapshot(args);
      const checked = (await schema.validate?.(args)) ?? { success: true, value: args };
      if (!checked.success) {
        return checked;
      }
      const parsed = joinRepeatOf(checked.value, repeatOf);
      return { success: true, value: withInput(parsed, { tool: name, written, parsed: snapshot(parsed) }) };
    },
  });
}

type Output = ToolResultPart["output"];

/** The SDK's own form for the result of a tool that has no `toModelOutput`. */
function plainOutput(value: unknown): Output {
  return (typeof value === "string" ? { type: "text", value } : { type: "json", value: value ?? null }) as Output;
}

function withWarning(output: Output, warning: string | undefined): Output {
  if (warning && (output.type === "text" || output.type === "json")) {
    const text = output.type === "text" ? output.value : JSON.stringify(output.value);
    return { type: "text", value: `${text}\n\n${warning}` };
  }
  if (warning && output.type === "content") {
    return { type: "content", value: [...output.value, { type: "text", text: warning }] };
  }
  return output;
}
