// Guarded functions and hosted tools, while nothing goes wrong.

import assert from "node:assert/strict";
import { test } from "node:test";
import { currentCall, GatewayError } from "toolgate-client";
import { z } from "zod";
import { counted, eventually, latch, newName, refusal, relay, startWithShop } from "./rig.js";

const { server, shop } = await startWithShop();
const gate = server.gate();

test("an equal call is a duplicate, and another call runs", async () => {
  const refund = counted(gate, ({ amount }) => ({ paid: amount }));
  await gate.run(newName(), async () => {
    assert.deepEqual(await refund({ amount: 5 }), { paid: 5 });
    const error = await refusal(refund({ amount: 5 }));
    assert.deepEqual([error.code, error.next, error.status], ["duplicate", "replan", "refused"]);
    assert.match(`${error}`, /^REPLAN: .*"paid"/s);
    await gate.options({ repeatOf: error.twin }, () => refund({ amount: 5 }));
    await refund({ amount: 7 });
  });
  assert.equal(refund.runs, 3);
});

test("of equal calls at once, one runs", async () => {
  const refund = counted(gate);
  const endings = await Promise.allSettled(Array.from({ length: 20 }, () => refund({ amount: 5 })));
  assert.equal(endings.filter(({ reason }) => reason?.code === "duplicate").length, 19);
  assert.equal(refund.runs, 1);
});

test("runs nest, and users who call at once are kept apart", async () => {
  const refund = counted(gate, undefined, { identity: ["order"] });
  const run = newName();
  const asUser = (user) => gate.run(undefined, { user }, () => gate.run(run, () => refund({ order: 1 })));
  await Promise.all(["ann", "bo"].map(asUser));
  const calls = await server.calls({ tool: refund.name, run });
  assert.deepEqual(calls.map((call) => call.user).sort(), ["ann", "bo"]);
});

test("a key replays the whole result, and is not passed on to inner calls", async () => {
  const inner = counted(gate);
  const long = "é".repeat(200_000);
  const outer = counted(gate, async () => ({ inner: await inner(), long }));
  const call = (args) => gate.run("r", { user: "a&b" }, () => gate.options({ key: outer.name }, () => outer(args)));
  assert.deepEqual(await call({}), { inner: "done", long });
  assert.deepEqual(await call({}), { inner: "done", long });
  assert.equal((await refusal(call({ other: 1 }))).code, "key_reused");
  assert.deepEqual([outer.runs, inner.runs], [1, 1]);
});

test("the function gets its call, its further parameters, and the caller's own values", async () => {
  const when = new Date();
  const guarded = counted(gate, (args, context) => ({ args, context, call: currentCall() }));
  const { args, context, call } = await guarded({ when, unset: undefined }, gate);
  assert.deepEqual(args, { when });
  assert.equal(context, gate);
  assert.deepEqual(call, { id: (await server.call({ tool: guarded.name })).id, attempt: 1 });
  assert.throws(currentCall, /only inside/);
});

test("the function runs with what was sent, though the caller changes its object", async () => {
  const echo = counted(gate, (args) => args);
  const args = { amount: 1, lines: [1] };
  const call = echo(args);
  args.amount = 2;
  args.lines.push(2);
  assert.deepEqual(await call, { amount: 1, lines: [1] });
});

test("an approved call gets the time that was approved as a Date", async () => {
  const echo = counted(gate, (args) => args, { identity: ["order"], approval: "true" });
  const run = newName("run");
  const pay = (time) => gate.run(run, () => echo({ order: 1, meta: [{ at: new Date(time) }] }));
  await refusal(pay(1));
  await server.decide("approve", run);
  assert.deepEqual((await pay(2)).meta, [{ at: new Date(1) }]);
});

test("the gateway checks and repairs arguments by a schema", async () => {
  const echo = counted(gate, (args) => args, { inputSchema: z.object({ amount: z.int() }) });
  assert.deepEqual(await echo({ amount: "5" }), { amount: 5 });
  assert.match((await refusal(echo({}))).message, /amount/);
  assert.equal(echo.runs, 1);
});

test("arguments that JSON would lose are refused before anything is sent", async () => {
  const refund = counted(gate);
  const cycle = {};
  cycle.self = cycle;
  for (const value of [new Map([[1, 2]]), new Set([1]), 5n, Number.NaN, () => 1, Promise.resolve(1), cycle]) {
    await assert.rejects(refund({ lines: [value] }), TypeError);
  }
  for (const args of ["o_1", null, [1]]) {
    await assert.rejects(refund(args), /one object/);
  }
  assert.deepEqual(await server.calls({ tool: refund.name }), []);
});

test("a call succeeds whatever its function returns", async () => {
  const cycle = {};
  cycle.self = cycle;
  const deep = Array.from({ length: 2000 }).reduce((inner) => [inner], []);
  const unstored = /too large to store, or was not JSON/;
  for (const [result, stored] of [
    [undefined, /^null$/],
    [() => 1, /^null$/],
    [{ toJSON() {} }, /^null$/],
    [{ id: 2n ** 64n, seen: new Set([1]) }, /^{"id":"18446744073709551616","seen":\[1\]}$/],
    ["half \ud83d", /half \ufffd/],
    [{ "\ud83d": 1 }, unstored],
    [cycle, unstored],
    [deep, /./],
    ["x".repeat(5_000_000), unstored],
  ]) {
    const guarded = counted(gate, () => result);
    const call = () => gate.options({ key: guarded.name }, guarded);
    assert.equal(await call(), result);
    assert.match(JSON.stringify(await call()), stored);
    assert.equal(guarded.runs, 1);
  }
});

test("a generator is refused, since its body would run unguarded", async () => {
  async function* stream() {}
  assert.throws(() => gate.tool("stream", stream), /generator/);
  assert.match((await refusal(counted(gate, () => stream())())).message, /generator/);
});

test("a function that calls itself with equal arguments does not wait for ever", async () => {
  const guarded = counted(gate, async () => (await refusal(guarded())).code);
  assert.equal(await guarded(), "running");
});

test("an approved call runs with the arguments that were approved", async () => {
  const refund = counted(gate, (args) => args.amount, { approval: "args.amount > 9", identity: ["order"] });
  const run = newName();
  await gate.run(run, async () => {
    assert.ok((await refusal(refund({ order: 1, amount: 10 }))).awaitsApproval);
    await server.decide("approve", run);
    assert.equal(await refund({ order: 1, amount: 99 }), 10);
  });
});

test("a fault of the program's is a GatewayError, and nothing runs", async () => {
  for (const [guarded, message] of [
    [counted(server.gate({ token: "wrong" })), /401/],
    [counted(server.gate({ token: "two\nlines" })), /token has a character/],
    [counted(server.gate({ url: "ftp://127.0.0.1" })), /not an HTTP URL/],
    [counted(gate, undefined, { repeatWindoe: "1s" }), /repeat_windoe/],
  ]) {
    await assert.rejects(guarded(), (error) => error instanceof GatewayError && message.test(error.message));
    assert.equal(guarded.runs, 0);
  }
});

test("hosted tools are listed and called", async () => {
  const tools = await gate.tools(["ship"]);
  assert.deepEqual(tools.map(({ name }) => name).sort(), ["read_result", "ship"]);
  await assert.rejects(gate.tools(["shop"]), /no tool named shop/);
  assert.deepEqual(await gate.call("ship", { order_id: "o_1" }), { shipped: "o_1" });
  assert.equal((await gate.call("catalog")).items.length, 50_000);
  assert.equal((await refusal(gate.call("lossy", { order_id: "o_2" }))).next, "stop");
  assert.deepEqual([shop.count("o_1"), shop.count("o_2")], [1, 1]);
});

test("a user's credentials reach a hosted tool's upstream, and are not passed to another user", async () => {
  await gate.run(undefined, { user: "ann", credentials: { pay: "the-secret-of-ann" } }, async () => {
    await gate.run(newName(), () => gate.call("own"));
    assert.equal(shop.authorization, "Bearer the-secret-of-ann");
    assert.equal((await refusal(gate.run(undefined, { user: "bo" }, () => gate.call("own")))).code, "bad_credentials");
  });
});

test("a sensitive argument reaches the function, and is not shown", async () => {
  const pay = counted(gate, ({ card }) => card.length, { sensitive: ["card"] });
  assert.equal(await pay({ card: "4242424242424242" }), 16);
  assert.doesNotMatch(JSON.stringify(await server.call({ tool: pay.name })), /42424242/);
});

test("an aborted hosted call goes on, and its answer is lost", async () => {
  const leaving = new AbortController();
  const call = gate.run("first", () => gate.options(leaving, () => gate.call("slow", { order_id: "o_3" })));
  await eventually(() => shop.count("o_3"));
  leaving.abort();
  await assert.rejects(call, { name: "AbortError" });
  await server.calls({ tool: "slow" }); // by now the gateway has seen the connection close
  shop.slowMayEnd.open();
  await server.call({ tool: "slow", status: "succeeded" });
  assert.equal((await refusal(gate.run("second", () => gate.call("slow", { order_id: "o_3" })))).code, "duplicate");
  assert.equal(shop.count("o_3"), 1);
});

test("a function whose caller has left runs to its end, and its answer is lost", async () => {
  const leaving = new AbortController();
  const refund = counted(gate, () => leaving.abort());
  await gate.run("first", () => gate.options(leaving, () => refund({ amount: 5 })));
  assert.equal((await refusal(gate.run("second", () => refund({ amount: 5 })))).code, "duplicate");
  await assert.rejects(gate.options(leaving, refund), { name: "AbortError" });
  assert.equal(refund.runs, 1);
});

test("a reworded call does not run beside a function whose caller has left", async () => {
  const leaving = new AbortController();
  const mayEnd = latch();
  const refund = counted(gate, () => mayEnd);
  await gate.run("reworded", async () => {
    const first = gate.options(leaving, () => refund({ amount: 5 }));
    await eventually(() => refund.runs);
    leaving.abort();
    const reworded = refusal(refund({ amount: 6 }));
    await server.calls({ tool: refund.name }); // by now its begin has been sent
    mayEnd.open();
    await first;
    assert.equal((await reworded).code, "check_first");
  });
  assert.equal(refund.runs, 1);
});

test("an abort during begin keeps the function from starting, and frees the call", async () => {
  const leaving = new AbortController();
  const url = await relay(server, () => leaving.abort() ?? true);
  const refund = counted(server.gate({ url }));
  await assert.rejects(gate.options(leaving, refund), { name: "AbortError" });
  assert.equal(refund.runs, 0);
  assert.equal(await refund(), "done");
});

test("an abort ends the wait for a twin", async () => {
  const mayEnd = latch();
  const refund = counted(gate, () => mayEnd);
  const first = refund();
  await eventually(() => refund.runs);
  await assert.rejects(gate.options({ signal: AbortSignal.timeout(50) }, refund), { name: "TimeoutError" });
  mayEnd.open();
  await first;
  assert.equal(refund.runs, 1);
});
