/**
 * The adapter for the OpenAI Agents SDK.
 *
 *     const refundTool = guardedTool(gate, { name: "refund", description, parameters, execute: refund });
 *     const agent = withToolgate(gate, new Agent({ name: "shop", tools: [refundTool] }));
 *     await gate.run("ticket-12", () => run(agent, "Refund order o_1"));
 *
 * The framework does not say which turn a call is from. So only a paused call has a key, and the twin rules tell a retry.
 */

import {
  type Agent,
  type AgentOutputType,
  type FunctionTool,
  type FunctionToolResult,
  type RunContext,
  type ToolInputParameters,
  type ToolOptions,
  type ToolOutputSchema,
  type ToolsToFinalOutputResult,
  type ToolUseBehavior,
  tool,
  type UnknownContext,
} from "@openai/agents";
import { isZodObject, matchesFunctionToolName, toSmartString } from "@openai/agents/utils";
import { type ZodObject, z } from "zod";
import { z as z3 } from "zod/v3";
import { awaitsApproval } from "./answer.js";
import { CallError } from "./errors.js";
import type { Gateway } from "./gateway.js";
import { isObject } from "./json.js";
import { inputIn, snapshot, withInput } from "./model-input.js";
import { joinRepeatOf, offerRepeatOf, REPEAT_OF_HELP, splitRepeatOf } from "./repeat-of.js";
import { scoped, ToolCall } from "./scope.js";

/** The parts of a tool's options that the adapter changes, without their generic types. */
interface Options {
  name?: string;
  description: string;
  parameters: unknown;
  strict?: boolean;
  outputSchema?: unknown;
  needsApproval?: boolean | ((context: RunContext, input: unknown, callId?: string) => Promise<boolean>);
  execute(input: unknown, context?: RunContext, details?: Details): unknown;
}

interface StandardSchema {
  jsonSchema: { input(target: object): object };
  validate(input: unknown): { value: unknown } | { issues: unknown };
}

interface Details {
  toolCall?: { callId: string };
  signal?: AbortSignal;
}

/** The `invoke` of each tool that was made here. The framework's copies of a tool keep it. */
const madeHere = new WeakSet<object>();
/** Each run's stops, by the message that the model was given. */
const stops = new WeakMap<object, Map<unknown, CallError>>();

/**
 * Stands in for the framework's `tool`, where `execute` calls a guarded function. The framework's own would tell the
 * model "Please try again" in place of any error.
 */
export function guardedTool<
  Params extends ToolInputParameters = undefined,
  Context = UnknownContext,
  Output extends ToolOutputSchema | undefined = undefined,
>(gate: Gateway, options: ToolOptions<Params, Context, Output>): FunctionTool<Context, Params> {
  return makeTool(gate, options as Options) as unknown as FunctionTool<Context, Params>;
}

/** Returns the gateway's own tools. */
export async function hostedTools(gate: Gateway, names?: readonly string[]): Promise<FunctionTool[]> {
  return (await gate.tools(names)).map(({ name, description, inputSchema, callForModel }) =>
    makeTool(gate, { name, description, parameters: inputSchema, strict: false, execute: callForModel }),
  );
}

/** Makes an agent end its run on `stop`. It changes the agent itself, so that handoffs to it do so too. */
export function withToolgate<Context, Output extends AgentOutputType>(
  gate: Gateway,
  agent: Agent<Context, Output>,
): Agent<Context, Output> {
  for (const tool of agent.tools) {
    if (tool.type === "function" && gate.known.has(tool.name) && !madeHere.has(tool.invoke)) {
      throw new TypeError(`make the tool ${tool.name} with guardedTool, or its model will be told to try again`);
    }
  }
  const own = agent.toolUseBehavior;
  agent.toolUseBehavior = (context, results) => {
    const stop = outputsOf(results)
      .map(({ output }) => stops.get(context)?.get(output))
      .find(Boolean);
    if (stop === undefined) {
      return typeof own === "function" ? own(context, results) : follow(own, results);
    }
    if (agent.outputType !== "text") {
      throw stop; // its message is not an output of the agent's type
    }
    return finalOutput(stop.message);
  };
  return agent;
}

/** Returns the `stop` that ended a run, if there was one. */
export function stopOf(result: { runContext: object; finalOutput?: unknown }): CallError | undefined {
  return stops.get(result.runContext)?.get(result.finalOutput);
}

function makeTool(gate: Gateway, options: Options): FunctionTool {
  const name = options.name ?? options.execute.name;
  const offersRepeat = gate.known.needsRepeatOf(name);

  async function execute(input: unknown, context: RunContext, details?: Details): Promise<unknown> {
    const { args, repeatOf } = splitRepeatOf(input, offersRepeat);
    const id = details?.toolCall?.callId;
    const wasPaused = id !== undefined && context.isToolApproved({ toolName: made.name, callId: id });
    const step = wasPaused ? pauseOf(context) : undefined;
    const facts = { tool: name, id, step, repeatOf, signal: details?.signal };
    const toolCall = new ToolCall(facts, inputIn(input));
    try {
      const output = await scoped({ toolCall }, () => options.execute(args, context, details));
      const canWarn = toolCall.warning && options.outputSchema === undefined;
      return canWarn ? `${toSmartString(output)}\n\n${toolCall.warning}` : output;
    } catch (error) {
      // A message would not fit an output schema. The framework lets such a tool's errors end the run.
      if (!(error instanceof CallError) || options.outputSchema !== undefined) {
        throw error;
      }
      if (error.next === "stop") {
        stops.set(context, (stops.get(context) ?? new Map()).set(error.message, error));
      }
      return error.message;
    }
  }

  async function needsApproval(context: RunContext, input: unknown, id?: string): Promise<boolean> {
    const { args, repeatOf } = splitRepeatOf(input, offersRepeat);
    const own = options.needsApproval;
    const toolAsks = typeof own === "function" ? await own(context, args, id) : own;
    if (toolAsks || !gate.known.has(name)) {
      return toolAsks ?? false;
    }
    const toolCall = new ToolCall({ tool: name, id, step: pauseOf(context), repeatOf }, inputIn(input));
    return awaitsApproval(await scoped({ toolCall }, () => gate.known.ask(name, args)));
  }

  const made: FunctionTool = tool({
    ...options,
    name,
    parameters: offersRepeat ? guardedParameters(name, options) : options.parameters,
    execute,
    // The framework refuses a function here if the parameters make anything but plain data, so a boolean stays one.
    needsApproval: typeof options.needsApproval === "boolean" ? options.needsApproval : needsApproval,
  } as ToolOptions<undefined>);
  gate.known.addDefaults(name, () => made.parameters);
  madeHere.add(made.invoke);
  return made;
}

/** Stands in for the step of a call that is paused, so that its key finds the call that was approved. */
function pauseOf({ usage }: RunContext): string {
  return `${usage.requests}/${usage.totalTokens}`;
}

/** Offers `repeat_of`, and notes what the model wrote. */
function guardedParameters(name: string, { parameters, strict = true }: Options): unknown {
  if (isZodObject(parameters)) {
    const extended = extendWithRepeatOf(parameters as ZodObject);
    const parseOwn = extended.parse.bind(extended);
    const parse = (given: unknown): unknown => {
      const written = snapshot(given);
      const parsed = parseOwn(given);
      return withInput(parsed, { tool: name, written, parsed: snapshot(parsed) });
    };
    return Object.defineProperty(extended, "parse", { value: parse });
  }
  if (!isObject(parameters) && typeof parameters !== "function") {
    return parameters;
  }
  if (!("~standard" in parameters)) {
    return offerRepeatOf(parameters, strict);
  }
  const own = parameters["~standard"] as StandardSchema;
  const input = (target: object): object => offerRepeatOf(own.jsonSchema.input(target), strict);
  const validate = (given: unknown): object => {
    const { args, repeatOf } = splitRepeatOf(given, true);
    const written = snapshot(args);
    const checked = own.validate(args);
    if (!("value" in checked)) {
      return checked;
    }
    const parsed = joinRepeatOf(checked.value, repeatOf);
    return { ...checked, value: withInput(parsed, { tool: name, written, parsed: snapshot(parsed) }) };
  };
  return { "~standard": { ...own, jsonSchema: { ...own.jsonSchema, input }, validate } };
}

/** Always returns a copy. The framework takes schemas of Zod 3 too, whose fields must be Zod 3's. */
function extendWithRepeatOf(own: ZodObject | z3.AnyZodObject): { parse(input: unknown): unknown } {
  return "_zod" in own
    ? own.safeExtend({ repeat_of: own.shape.repeat_of ?? z.string().nullish().describe(REPEAT_OF_HELP) })
    : own.extend({ repeat_of: own.shape.repeat_of ?? z3.string().nullish().describe(REPEAT_OF_HELP) });
}

function outputsOf(results: FunctionToolResult[]): Extract<FunctionToolResult, { type: "function_output" }>[] {
  return results.filter((result) => result.type === "function_output");
}

/** Does what the framework does for a behaviour that is not a function. */
function follow(
  behavior: Exclude<ToolUseBehavior, CallableFunction>,
  results: FunctionToolResult[],
): ToolsToFinalOutputResult {
  const names = typeof behavior === "object" ? behavior.stopAtToolNames : [];
  const last = outputsOf(results).find(
    ({ tool }) => behavior === "stop_on_first_tool" || names.some((name) => matchesFunctionToolName(tool, name)),
  );
  return last ? finalOutput(toSmartString(last.output)) : { isFinalOutput: false, isInterrupted: undefined };
}

function finalOutput(text: string): ToolsToFinalOutputResult {
  return { isFinalOutput: true, isInterrupted: undefined, finalOutput: text };
}
