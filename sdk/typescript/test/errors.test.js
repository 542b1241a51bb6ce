// What the gateway makes of the errors that real HTTP clients throw.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { describe, test } from "node:test";
import axios from "axios";
import { currentCall, NotApplied } from "toolgate-client";
import { counted, refusal, Server, serve } from "./rig.js";

const server = await Server.start();
const gate = server.gate();
const shop = await serve(async (path, _body, response) => {
  if (path === "/limited") return [429, { error: "slow down" }, { "Retry-After": "90" }];
  if (path === "/declined") return [402, { error: { code: "card_declined", message: "no funds" } }];
  if (path === "/broken") return [502, "bad gateway"];
  if (path === "/cut" || path === "/endless") {
    response.writeHead(path === "/cut" ? 200 : 400);
    await new Promise((resolve) => response.write('{"error": "no such ord', resolve));
  }
  if (path === "/silent" || path === "/endless") await once(response, "close");
});

async function checkedFetch(url, signal, toError) {
  const response = await fetch(url, { method: "POST", signal });
  if (!response.ok) throw toError(response);
  return response.json();
}

const clients = {
  axios: (url, timeout) => axios.post(url, {}, { timeout, proxy: false }),
  "fetch, with the response thrown": (url, timeout) =>
    checkedFetch(url, timeout && AbortSignal.timeout(timeout), (response) => response),
  "fetch, with the response as a cause": (url, timeout) =>
    checkedFetch(url, timeout && AbortSignal.timeout(timeout), (cause) => new Error("refund failed", { cause })),
};

for (const [name, post] of Object.entries(clients)) {
  describe(name, () => {
    const failure = (path, timeout) => refusal(counted(gate, () => post(shop + path, timeout))());

    test("a response gives the verdict, but never proves that nothing was changed", async () => {
      const limited = await failure("/limited");
      assert.deepEqual([limited.code, limited.sideEffect], ["rate_limited", "possible"]);
      const declined = await failure("/declined");
      assert.deepEqual([declined.status, declined.sideEffect], ["failed", "possible"]);
      assert.match(declined.message, /no funds/);
    });

    test("a response that is the cause of NotApplied gives the wait", async () => {
      const notApplied = (cause) => Promise.reject(new NotApplied("its only request was refused", { cause }));
      const error = await refusal(counted(gate, () => post(`${shop}/limited`).catch(notApplied))());
      assert.deepEqual([error.code, error.retryAfter, error.sideEffect], ["rate_limited", 90, "none"]);
    });

    test("a 5xx, a broken connection and a timeout are unknown", async () => {
      for (const [path, timeout] of [["/broken"], ["/dropped"], ["/cut"], ["/silent", 50]]) {
        const error = await failure(path, timeout);
        assert.deepEqual([path, error.status, error.next], [path, "unknown", "stop"]);
      }
    });
  });
}

test("a failed response that is returned is a failure", async () => {
  const error = await refusal(counted(gate, () => fetch(`${shop}/declined`))());
  assert.match(error.message, /no funds/);
});

test("a body that never ends does not keep the call from ending", async () => {
  const leaving = new AbortController();
  const error = await refusal(counted(gate, () => fetch(`${shop}/endless`, leaving))());
  assert.match(error.message, /no such ord/);
  leaving.abort();
});

test("only NotApplied itself frees the call", async () => {
  for (const [thrown, runs] of [
    [new NotApplied("no such order"), 2],
    [new Error("the second step failed", { cause: new NotApplied("no such order") }), 1],
  ]) {
    const refund = counted(gate, () => Promise.reject(thrown));
    assert.equal((await refusal(refund())).cause, thrown);
    await refusal(refund());
    assert.equal(refund.runs, runs);
  }
});

test("whatever is thrown ends the call", async () => {
  const cycle = new Error("half \ud83d");
  cycle.cause = cycle;
  const unreadable = {
    get message() {
      throw new Error("no");
    },
  };
  const reset = Object.assign(new Error("x"), { code: "ECONNRESET" });
  for (const [thrown, status] of [
    [undefined, "failed"],
    ["no", "failed"],
    [cycle, "failed"],
    [new Error("x".repeat(5_000_000)), "failed"],
    [Object.assign(new Error("too late"), { code: "already_canceled" }), "failed"],
    [new AggregateError([new Error("x"), reset]), "unknown"],
    [unreadable, "unknown"],
  ]) {
    const refund = counted(gate, () => Promise.reject(thrown));
    await refusal(refund());
    assert.equal((await server.call({ tool: refund.name })).status, status);
  }
});

test("a program's exit code is not an HTTP status", async () => {
  const error = await refusal(counted(gate, () => execFileSync("sh", ["-c", "exit 127"]))());
  assert.match(error.message, /Command failed/);
});

test("an abort inside the function is unknown, whatever its reason", async () => {
  const leaving = new AbortController();
  const refund = counted(gate, () => {
    setImmediate(() => leaving.abort("the user left"));
    return fetch(`${shop}/silent`, leaving);
  });
  assert.equal((await refusal(gate.options(leaving, refund))).status, "unknown");
});

test("an inner call that is unknown makes the outer one unknown", async () => {
  const inner = counted(gate, () => fetch(`${shop}/dropped`));
  assert.equal((await refusal(counted(gate, () => inner())())).status, "unknown");
});

test("a keyed function is run again under the same id", async () => {
  const calls = [];
  const pay = () => (calls.push(currentCall()) < 2 ? fetch(`${shop}/dropped`) : "paid");
  assert.equal(await counted(gate, pay, { effect: "keyed" })(), "paid");
  const { id } = calls[0];
  assert.deepEqual(calls, [
    { id, attempt: 1 },
    { id, attempt: 2 },
  ]);
});
