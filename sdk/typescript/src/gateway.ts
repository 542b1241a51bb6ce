/** The object that a program holds. */

import { definitionOf, type ToolSettings } from "./definition.js";
import type { GatewayOptions } from "./endpoint.js";
import { callTool, type HostedTool, listTools } from "./hosted.js";
import { Invocation } from "./invocation.js";
import { tagOf } from "./json.js";
import { KnownTools } from "./known.js";
import { type Caller, type CallOptions, currentScope, scoped } from "./scope.js";
import { Transport } from "./transport.js";

/** A toolgate gateway. It connects at its first call, and never keeps the process alive. */
export class Gateway {
  readonly #transport: Transport;
  /** @internal */
  readonly known: KnownTools;

  constructor(options: GatewayOptions = {}) {
    const { url, token, ca, clientCert, patience } = options;
    this.#transport = new Transport({ url, token, ca, clientCert, patience });
    this.known = new KnownTools(this.#transport);
  }

  /**
   * Guards a function, which then returns its result or throws `CallError`.
   *
   * Its first parameter is an object with the call's arguments. Any others, such as a framework's context, are passed
   * on as they are, and the gateway never sees them.
   */
  tool<Params extends [args?: object, ...rest: unknown[]], Result>(
    name: string,
    action: (...parameters: Params) => Result,
    settings: ToolSettings = {},
  ): (...parameters: Params) => Promise<Awaited<Result>> {
    if (typeof name !== "string" || typeof action !== "function") {
      throw new TypeError("gate.tool takes a name and then a function");
    }
    if (tagOf(action).endsWith("GeneratorFunction")) {
      throw new TypeError(`${name} is a generator, whose body would run after its call had ended`);
    }
    const definition = definitionOf(settings);
    this.known.add(name, definition);
    const guarded = (...[args = {}, ...rest]: Params): Promise<Awaited<Result>> => {
      const withArguments = (granted: object): Result => action(...([granted, ...rest] as unknown as Params));
      return new Invocation(this.#transport, name, withArguments).run(args, definition) as Promise<Awaited<Result>>;
    };
    return Object.defineProperty(guarded, "name", { value: name });
  }

  /** Names the conversation or job of the calls that an action makes, and the person for whom they are made. */
  run<T>(name: string | undefined, action: () => T): T;
  run<T>(name: string | undefined, caller: Caller, action: () => T): T;
  run<T>(name: string | undefined, ...rest: [() => T] | [Caller, () => T]): T {
    const [caller, action]: [Caller, () => T] = rest.length === 1 ? [{}, rest[0]] : rest;
    const outer = currentScope();
    const user = caller.user || outer.user;
    const credentials = caller.credentials ?? (user === outer.user ? outer.credentials : undefined);
    return scoped({ run: name || outer.run, user, credentials }, action);
  }

  /** Gives the call that an action makes an idempotency key, the id of a twin to repeat, or an abort signal. */
  options<T>(options: CallOptions, action: () => T): T {
    const outer = currentScope();
    const { key = outer.key, repeatOf = outer.repeatOf, signal = outer.signal } = options;
    return scoped({ key, repeatOf, signal }, action);
  }

  /** Calls a tool that the gateway hosts, and returns its result or throws `CallError`. */
  call(tool: string, args: object = {}): Promise<unknown> {
    return callTool(this.#transport, tool, args);
  }

  /** Lists the tools that the gateway hosts for this token, or those of them that are named. */
  async tools(names?: readonly string[]): Promise<HostedTool[]> {
    const tools = await listTools(this.#transport, names);
    for (const tool of tools) {
      this.known.add(tool.name);
    }
    return tools;
  }
}
