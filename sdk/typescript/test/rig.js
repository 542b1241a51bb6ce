// The real gateway, and servers that play a shop, a model, or a network that loses replies.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { CallError, Gateway } from "toolgate-client";

export const CHECKOUT = fileURLToPath(new URL("../../..", import.meta.url));
export const BINARY = process.env.TEST_BINARY ?? join(CHECKOUT, "bin", "toolgate");
export const AGENT = "the-secret-of-the-agent";
export const OPERATOR = "the-secret-of-the-operator";
export const TOKENS = `
tokens:
  - {name: agent, role: agent, token: ${AGENT}}
  - {name: operator, role: operator, token: ${OPERATOR}}
`;
export const PATIENCE = 60;

const cleanups = [];
process.on("exit", () => {
  for (const cleanup of cleanups.reverse()) cleanup();
});

export function newFolder() {
  const folder = mkdtempSync(join(tmpdir(), "toolgate-"));
  cleanups.push(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

export function newName(prefix = "t") {
  return `${prefix}_${randomUUID().slice(0, 8)}`;
}

export async function eventually(check) {
  const deadline = Date.now() + 1000 * PATIENCE;
  for (;;) {
    const result = await check();
    if (result) return result;
    assert.ok(Date.now() < deadline, "it never happened");
    await sleep(20);
  }
}

/** Returns the CallError with which a call ends. */
export async function refusal(call) {
  const ending = await call.then(
    (result) => ({ result }),
    (error) => error,
  );
  assert.ok(ending instanceof CallError, ending instanceof Error ? ending : `it gave ${JSON.stringify(ending)}`);
  return ending;
}

/** A promise that is settled by calling its `open`. */
export function latch() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return Object.assign(opened, { open });
}

/** A `toolgate serve` that keeps its port and its data when it is started again. */
export class Server {
  static async start(config = TOKENS, flags = []) {
    const server = new Server();
    const folder = newFolder();
    server.data = join(folder, "data");
    server.flags = ["--config", join(folder, "toolgate.yaml"), "--data", server.data, ...flags];
    writeFileSync(join(folder, "toolgate.yaml"), config);
    cleanups.push(() => server.process.kill("SIGKILL"));
    await server.start();
    return server;
  }

  async start(address = this.url?.split("://")[1] ?? "127.0.0.1:0") {
    const listen = ["--http", address, "--grpc", "127.0.0.1:0"];
    this.process = spawn(BINARY, ["serve", ...this.flags, ...listen], { stdio: "ignore" });
    this.process.unref();
    this.url = await eventually(() => {
      assert.equal(this.process.exitCode, null, "the gateway did not start");
      try {
        const { pid, url } = JSON.parse(readFileSync(join(this.data, "server.json")));
        return pid === this.process.pid && url;
      } catch {
        return false;
      }
    });
  }

  async kill() {
    this.process.ref();
    this.process.kill("SIGKILL");
    await once(this.process, "exit");
  }

  gate(options = {}) {
    return new Gateway({ url: this.url, token: AGENT, patience: PATIENCE, ...options });
  }

  async operate(path, body) {
    const headers = { Authorization: `Bearer ${OPERATOR}`, Connection: "close" };
    const response = await fetch(this.url + path, {
      method: body ? "POST" : "GET",
      headers,
      body: JSON.stringify(body),
    });
    assert.ok(response.ok, await response.clone().text());
    return response.json();
  }

  async calls(filters) {
    return (await this.operate(`/v1/calls?${new URLSearchParams(filters)}`)).calls ?? [];
  }

  /** Waits for a call that fits. */
  call(filters) {
    return eventually(async () => (await this.calls(filters))[0]);
  }

  /** Approves or denies the only call that waits in a run. */
  async decide(verb, run) {
    const pending = await this.calls({ status: "pending", run });
    assert.equal(pending.length, 1);
    await this.operate(`/v1/calls/${pending[0].id}:${verb}`, { reason: "the lead says so" });
  }
}

/** Serves `answer(path, body, response)`, which gives a status, a JSON value and headers, or nothing to hang up. */
export async function serve(answer) {
  const server = createServer(async (request, response) => {
    const reply = await answer(request.url, JSON.parse((await text(request)) || "null"), response);
    if (reply === undefined) {
      request.socket.destroy();
    } else {
      const [status, value, headers] = reply;
      response.writeHead(status, { "Content-Type": "application/json", Connection: "close", ...headers });
      response.end(typeof value === "string" ? value : JSON.stringify(value));
    }
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${server.address().port}`;
}

/** Stands in front of a gateway. `passesOn(path)` is asked after the gateway has answered. */
export function relay(server, passesOn) {
  return serve(async (path, body) => {
    if (path === "/healthz") return [200, "ok"];
    const headers = { Authorization: `Bearer ${AGENT}`, Connection: "close" };
    const response = await fetch(server.url + path, { method: "POST", headers, body: JSON.stringify(body) });
    const reply = [response.status, await response.text()];
    return (await passesOn(path)) ? reply : undefined;
  });
}

/** Starts a gateway with hosted tools. Their upstream lists every request in `orders`, and never deduplicates. */
export async function startWithShop() {
  const shop = { orders: [], slowMayEnd: latch(), count: (order) => shop.orders.filter((id) => id === order).length };
  const url = await serve(async (path, body, { req }) => {
    shop.orders.push(body.order_id);
    shop.authorization = req.headers.authorization;
    if (path === "/slow") await shop.slowMayEnd;
    if (path === "/catalog") return [200, { items: Array(50_000).fill("tea") }];
    return path === "/lossy" ? undefined : [200, { shipped: body.order_id }];
  });
  const schema = "{type: object, required: [order_id], properties: {order_id: {type: string}, boxes: {type: integer}}}";
  const server = await Server.start(`${TOKENS}
tools:
  ship: {description: Ships., input_schema: ${schema}, approval: "has(args.boxes) && args.boxes > 9", http: {url: "${url}/ship"}}
  own:
    approval: "has(args.boxes)"
    http: {url: "${url}/own", headers: {Authorization: "Bearer {credentials.pay}"}}
  slow: {approval: "has(args.boxes)", http: {url: "${url}/slow"}}
  lossy: {http: {url: "${url}/lossy"}}
  catalog: {effect: read, http: {method: POST, url: "${url}/catalog"}}
`);
  return { server, shop };
}

/** Guards an action under a new name, and counts its runs. */
export function counted(gate, action = () => "done", settings = {}) {
  const guarded = gate.tool(
    newName(),
    (...parameters) => {
      guarded.runs++;
      return action(...parameters);
    },
    settings,
  );
  return Object.assign(guarded, { runs: 0 });
}
