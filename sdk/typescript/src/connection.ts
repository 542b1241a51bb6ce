/** One exchange with a gateway at a known address. It uses `node:http`, since `fetch` takes no certificates. */

import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { rootCertificates } from "node:tls";
import type { Endpoint } from "./endpoint.js";
import { GatewayError, Unreachable } from "./errors.js";
import { parseExactly } from "./json.js";

const RESENT_STATUSES = [429, 500, 502, 503, 504];
const IDLE_MS = 30_000;
const KEY_REUSED = 422;
const NEVER_CONNECTED = ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN"];
const UNTRUSTED = /CERT|UNABLE_TO_VERIFY/;

export interface Exchange {
  path: string;
  /** With none, the request is a GET. */
  body?: string | undefined;
  /** The gateway may rightly take long, so the request has no timeout while the gateway is well. */
  slow?: boolean;
  signal?: AbortSignal | undefined;
}

interface Reply {
  status: number;
  text: string;
}

export class Connection {
  readonly #url: string;
  readonly #timeoutMs: number;
  readonly #client: typeof http | typeof https;
  readonly #options: http.RequestOptions;

  constructor(endpoint: Endpoint, timeoutMs: number) {
    if (!/^[ -~]+$/.test(endpoint.token)) {
      throw new GatewayError("the token has a character that no token has");
    }
    if (!/^https?:\/\//i.test(endpoint.url) || !URL.canParse(endpoint.url)) {
      throw new GatewayError(`the gateway's address is not an HTTP URL: ${endpoint.url}`);
    }
    const isSecure = /^https/i.test(endpoint.url);
    this.#url = endpoint.url;
    this.#timeoutMs = timeoutMs;
    this.#client = isSecure ? https : http;
    this.#options = {
      agent: new this.#client.Agent({ keepAlive: true, timeout: IDLE_MS, ...(isSecure ? certificates(endpoint) : {}) }),
      headers: { Authorization: `Bearer ${endpoint.token}`, "Content-Type": "application/json" },
    };
  }

  /** Returns the gateway's answer. It throws `Unreachable` if the request is worth sending again. */
  async send(exchange: Exchange): Promise<unknown> {
    const reply = await this.#exchange(exchange).catch((cause: NodeJS.ErrnoException) => {
      exchange.signal?.throwIfAborted();
      const code = cause.code ?? "";
      if (UNTRUSTED.test(code)) {
        throw new GatewayError(`TLS failed (${code}); check TOOLGATE_CA and TOOLGATE_CLIENT_CERT`, { cause });
      }
      const maybeSent = !NEVER_CONNECTED.includes(code);
      throw new Unreachable(`the gateway can't be reached: ${cause.message || code}`, { cause, maybeSent });
    });
    return answerIn(reply);
  }

  #exchange({ path, body, slow, signal }: Exchange): Promise<Reply> {
    return new Promise((resolve, reject) => {
      const method = body === undefined ? "GET" : "POST";
      const request = this.#client.request(this.#url + path, { ...this.#options, method, signal });
      const timer = setTimeout(async () => {
        if (slow && (await this.#isWell())) {
          timer.refresh();
        } else {
          request.destroy(new Error("it gave no answer in time"));
        }
      }, this.#timeoutMs);
      request.on("close", () => clearTimeout(timer));
      request.on("error", reject);
      request.on("response", (response) => {
        let text = "";
        response.setEncoding("utf8");
        response.on("data", (chunk: string) => {
          text += chunk;
        });
        response.on("error", reject);
        response.on("end", () => resolve({ status: response.statusCode ?? 0, text }));
      });
      request.end(body);
    });
  }

  #isWell(): Promise<boolean> {
    return this.#exchange({ path: "/healthz" }).then(
      (reply) => reply.status === 200,
      () => false,
    );
  }
}

function certificates({ ca, clientCert }: Endpoint): https.AgentOptions {
  try {
    const own = clientCert ? readFileSync(clientCert) : undefined;
    return { ca: ca ? [...rootCertificates, readFileSync(ca)] : undefined, cert: own, key: own };
  } catch (cause) {
    throw new GatewayError(`a certificate for the gateway can't be read: ${cause}`, { cause });
  }
}

function answerIn({ status, text }: Reply): unknown {
  const body = parse(text);
  if (body !== undefined && (status === 200 || status === KEY_REUSED)) {
    return body;
  }
  const refusal = body?.error?.message;
  const message = `the gateway answered ${status}: ${refusal ?? text.slice(0, 200)}`;
  if (!RESENT_STATUSES.includes(status)) {
    throw new GatewayError(message, { status });
  }
  const ranNothing = status === 429 || (status === 503 && refusal !== undefined); // a proxy's 503 proves nothing
  throw new Unreachable(message, { status, maybeSent: !ranNothing });
}

function parse(text: string): { error?: { message?: string } } | undefined {
  try {
    return parseExactly(text) ?? undefined;
  } catch {
    return undefined;
  }
}
