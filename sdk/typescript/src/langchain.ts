/**
 * The adapter for LangChain and LangGraph.
 *
 *     const agent = createAgent(withToolgate(gate, { model, tools }));
 *     graph.addNode("tools", toolNode(gate, tools));
 */

import { AIMessage, type BaseMessage, type ToolCall as ModelCall, ToolMessage } from "@langchain/core/messages";
import type { RunnableConfig } from "@langchain/core/runnables";
import { DynamicStructuredTool, isStructuredTool, type StructuredToolInterface } from "@langchain/core/tools";
import { toJsonSchema } from "@langchain/core/utils/json_schema";
import { interrupt } from "@langchain/langgraph";
import { ToolNode, type ToolNodeOptions } from "@langchain/langgraph/prebuilt";
import { createMiddleware } from "langchain";
import { type Answer, awaitsApproval } from "./answer.js";
import { CallError } from "./errors.js";
import type { Gateway } from "./gateway.js";
import { isObject, type JSONObject } from "./json.js";
import { snapshot } from "./model-input.js";
import { offerRepeatOf, splitRepeatOf } from "./repeat-of.js";
import { currentScope, scoped, ToolCall } from "./scope.js";

export interface AdapterOptions {
  /** The model is called in its provider's strict mode, which requires every property of a tool's schema. */
  strict?: boolean;
}

interface AgentParameters {
  tools?: readonly unknown[];
  middleware?: readonly unknown[];
}

/** What a node gives the tool that it runs. */
type ToolConfig = RunnableConfig & { state?: unknown };

const watched = new WeakSet<StructuredToolInterface>();
/** What the model wrote, until the tool's schema has read it. */
const unparsed = new WeakMap<ToolCall, { tool: StructuredToolInterface; written: JSONObject }>();

/** Returns `createAgent`'s parameters with tools that have a run and a key, pause for approval, and end on `stop`. */
export function withToolgate<const Params extends AgentParameters>(
  gate: Gateway,
  parameters: Params,
  options: AdapterOptions = {},
): Params {
  const endOnStop = createMiddleware({
    name: "Toolgate",
    // Ending here, and not in the tool, lets the turn's other calls finish and leaves the transcript whole.
    beforeModel: { canJumpTo: ["end"], hook: (state) => stopOf(state.messages) && { jumpTo: "end" } },
  });
  return {
    ...parameters,
    tools: parameters.tools?.map((tool) => adapt(gate, tool, options, pauseForApproval)) ?? [],
    middleware: [endOnStop, ...(parameters.middleware ?? [])],
  };
}

/** Returns a `ToolNode` that does the same, but ends the graph on `stop` by throwing. Bind the model to its `tools`. */
export function toolNode(
  gate: Gateway,
  tools: ToolNode["tools"],
  options: ToolNodeOptions & AdapterOptions = {},
): ToolNode {
  // The node pauses, and not the tool, so that the turn's other calls have ended by then.
  const adapted = tools.map((tool) => adapt(gate, tool, options, () => {}));
  return new StoppingToolNode(adapted, options);
}

/** Returns the gateway's own tools, for `withToolgate` or `toolNode`. */
export async function hostedTools(gate: Gateway, names?: readonly string[]): Promise<StructuredToolInterface[]> {
  return (await gate.tools(names)).map(({ name, description, inputSchema, callForModel }) => {
    // Only the model is shown the schema. The gateway checks the arguments, and repairs what LangChain would refuse.
    const fields = { name, description, schema: {}, func: callForModel };
    const unchecked: StructuredToolInterface = new DynamicStructuredTool(fields);
    return standIn(unchecked, inputSchema, (input, config) => unchecked.invoke(input, config));
  });
}

/** Returns the `stop` among the tool results that end a transcript, if there is one. */
export function stopOf(messages: readonly unknown[]): CallError | undefined {
  const results = messages.slice(messages.findLastIndex((message) => !ToolMessage.isInstance(message)) + 1);
  const stop = results.map(answerIn).find((answer) => answer?.next === "stop");
  return stop && new CallError(stop);
}

/** Returns the gateway's answer in the result of a call that did not succeed. */
function answerIn(output: unknown): Answer | undefined {
  return ToolMessage.isInstance(output) ? output.artifact?.toolgate : undefined;
}

function pauseForApproval(output: unknown): void {
  const answer = answerIn(output);
  // `interrupt` returns once for each earlier resume. The gateway has been asked since, so the call still waits.
  while (answer !== undefined && awaitsApproval(answer)) {
    interrupt({ toolgate: answer });
  }
}

class StoppingToolNode extends ToolNode {
  protected override async run(input: unknown, config: RunnableConfig): Promise<unknown> {
    const output: unknown = await super.run(input, config);
    // The node gives its results as a list or under `messages`, and one by one if any is a command.
    const results = [output].flat().flatMap((part) => messagesIn(part).concat(part));
    results.forEach(pauseForApproval);
    const stop = stopOf(results.filter(ToolMessage.isInstance));
    if (stop !== undefined) {
      throw stop;
    }
    return output;
  }
}

/** Returns a tool with all the properties of the original but these two. */
function standIn(
  original: StructuredToolInterface,
  schema: object,
  invoke: (input: unknown, config?: ToolConfig) => Promise<unknown>,
): StructuredToolInterface {
  return Object.assign(Object.create(original), { schema, invoke });
}

function adapt<Tool>(
  gate: Gateway,
  tool: Tool,
  { strict = false }: AdapterOptions,
  onOutput: (output: unknown) => void,
): Tool {
  if (!isStructuredTool(tool as StructuredToolInterface)) {
    return tool; // a provider's own tool
  }
  const original = tool as StructuredToolInterface;
  const offersRepeat = gate.known.needsRepeatOf(original.name);
  gate.known.addDefaults(original.name, () => toJsonSchema(original.schema));
  watchParsing(original);

  async function invoke(input: unknown, config?: ToolConfig): Promise<unknown> {
    if (!isObject(input) || input.type !== "tool_call") {
      return original.invoke(input, config);
    }
    const call = input as unknown as ModelCall;
    const { args, repeatOf } = splitRepeatOf(call.args, offersRepeat);
    const toolCall = new ToolCall({
      tool: call.name,
      id: call.id,
      step: messageIdOf(call, config?.state),
      run: config?.configurable?.thread_id?.toString(),
      repeatOf,
      signal: config?.signal,
    });
    unparsed.set(toolCall, { tool: original, written: snapshot(args) });
    const output = await forModel(toolCall, () => original.invoke({ ...call, args }, config));
    onOutput(output);
    return output;
  }

  const schema = offersRepeat ? offerRepeatOf(toJsonSchema(original.schema), strict) : original.schema;
  return standIn(original, schema, invoke) as Tool;
}

/** Makes a tool note what its schema has made of the model's arguments. LangChain shows that only to its `_call`. */
function watchParsing(tool: StructuredToolInterface): void {
  const own: unknown = Reflect.get(tool, "_call");
  if (typeof own !== "function" || watched.has(tool)) {
    return;
  }
  function _call(this: unknown, parsed: unknown, ...rest: unknown[]): unknown {
    const { toolCall } = currentScope();
    const waiting = toolCall && unparsed.get(toolCall);
    if (toolCall && waiting?.tool === tool) {
      unparsed.delete(toolCall);
      toolCall.input = { tool: tool.name, written: waiting.written, parsed: snapshot(parsed) };
    }
    return Reflect.apply(own as CallableFunction, this, [parsed, ...rest]);
  }
  watched.add(tool);
  Reflect.defineProperty(tool, "_call", { value: _call, writable: true, configurable: true });
}

async function forModel(toolCall: ToolCall, invoke: () => Promise<unknown>): Promise<unknown> {
  try {
    return withWarning(await scoped({ toolCall }, invoke), toolCall.warning);
  } catch (error) {
    if (!(error instanceof CallError)) {
      throw error;
    }
    const { tool, id = "" } = toolCall.facts;
    const artifact = { toolgate: error.answer };
    return new ToolMessage({ content: error.message, name: tool, tool_call_id: id, status: "error", artifact });
  }
}

function withWarning(output: unknown, warning: string): unknown {
  if (warning && ToolMessage.isInstance(output)) {
    const { content } = output;
    output.content =
      typeof content === "string" ? `${content}\n\n${warning}` : [...content, { type: "text", text: warning }];
  }
  return output;
}

function messagesIn(state: unknown): unknown[] {
  const messages = isObject(state) ? state.messages : state;
  return Array.isArray(messages) ? messages : [];
}

/** Returns the id of the model's message that holds a call. */
function messageIdOf(call: ModelCall, state: unknown): string | undefined {
  const message = (messagesIn(state) as BaseMessage[]).findLast(AIMessage.isInstance);
  return message?.tool_calls?.some(({ id }) => id === call.id) ? message.id : undefined;
}
