/**
 * Guards an agent's functions with the toolgate gateway, so that a write never runs twice.
 *
 * The adapters are in `toolgate-client/langchain`, `toolgate-client/openai-agents` and `toolgate-client/ai`.
 */

export type { Answer } from "./answer.js";
export type { ToolSettings } from "./definition.js";
export type { GatewayOptions } from "./endpoint.js";
export { CallError, GatewayError, NotApplied } from "./errors.js";
export { Gateway } from "./gateway.js";
export type { HostedTool } from "./hosted.js";
export { type Call, type Caller, type CallOptions, currentCall } from "./scope.js";
