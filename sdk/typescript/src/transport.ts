/** Sends requests to the gateway, again and again if need be. Only requests that are safe to resend come here. */

import { setTimeout as sleep } from "node:timers/promises";
import { Connection, type Exchange } from "./connection.js";
import { Finder, type GatewayOptions } from "./endpoint.js";
import { GatewayError, Unreachable } from "./errors.js";

const DEFAULT_PATIENCE_SECONDS = 10;
const SHORTEST_TIMEOUT_MS = 2000;
const FIRST_BACKOFF_MS = 50;
const LONGEST_BACKOFF_MS = 1000;

/** The way to one gateway. */
export class Transport {
  readonly options: GatewayOptions;
  readonly #finder: Finder;
  readonly #patienceMs: number;
  #connection: Promise<Connection> | undefined;

  constructor(options: GatewayOptions, finder: Finder = new Finder(options)) {
    const patience = options.patience ?? DEFAULT_PATIENCE_SECONDS;
    if (!(patience >= 0 && patience <= 86_400)) {
      throw new RangeError("patience is a number of seconds, from 0 to a day");
    }
    this.options = options;
    this.#finder = finder;
    this.#patienceMs = 1000 * patience;
  }

  /** Returns the gateway's answer, or throws `Unreachable` once patience has run out. */
  async request<T>(exchange: Exchange): Promise<T> {
    let deadline = performance.now() + this.#patienceMs;
    let maybeSent = false;
    for (let failures = 0; ; failures++) {
      try {
        return (await this.#send(exchange)) as T;
      } catch (error) {
        if (error instanceof GatewayError) {
          maybeSent ||= error.maybeSent;
          error.maybeSent = maybeSent;
        }
        if (failures === 0 && exchange.slow) {
          deadline = performance.now() + this.#patienceMs; // the wait for a gateway that was well does not count
        }
        // One failure proves nothing: the connection may have been stale, or this thread may have been blocked.
        if (!(error instanceof Unreachable) || (failures > 0 && performance.now() >= deadline)) {
          throw error;
        }
      }
      const backoff = Math.min(FIRST_BACKOFF_MS * 2 ** failures, LONGEST_BACKOFF_MS);
      await sleep((backoff * (1 + Math.random())) / 2);
    }
  }

  async #send(exchange: Exchange): Promise<unknown> {
    exchange.signal?.throwIfAborted();
    this.#connection ??= this.#connect();
    const connection = this.#connection;
    try {
      return await (await connection).send(exchange);
    } catch (error) {
      // With no reply at all, look for the gateway again: a local one may come back on another port.
      if (error instanceof GatewayError && error.status === undefined && this.#connection === connection) {
        this.#connection = undefined;
      }
      throw error;
    }
  }

  async #connect(): Promise<Connection> {
    return new Connection(await this.#finder.find(), Math.max(this.#patienceMs, SHORTEST_TIMEOUT_MS));
  }
}
