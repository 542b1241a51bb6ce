// What every adapter must do, checked by running its real framework against a scripted model.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { counted, eventually, latch, newName, serve, startWithShop } from "./rig.js";

export const { server, shop } = await startWithShop();
export const gate = server.gate();

/** Its default and its transform make the parsed arguments differ from those that the model gave. */
export const schema = z.object({ amount: z.number(), note: z.string().trim().default("none") });

/**
 * A Chat Completions API. Each turn is a list of `[tool, arguments]`, or a function that makes one from the last tool
 * result. Like some providers, it numbers its calls anew in every turn.
 */
export async function scriptedModel(...turns) {
  const model = { requests: [] };
  model.results = () => model.requests.at(-1).messages.flatMap((m) => (m.role === "tool" ? textOf(m.content) : []));
  model.url = await serve((_path, request) => {
    model.requests.push(request);
    const index = request.messages.filter(({ role }) => role === "assistant").length;
    const turn = request.tool_choice === "none" ? undefined : turns[index];
    const calls = typeof turn === "function" ? turn(model.results().at(-1)) : turn;
    const tool_calls = calls?.map(([name, args], index) => ({
      index,
      id: model.sameIds === false ? newName("call").padEnd(300, "x") : `call_${index}`,
      type: "function",
      function: { name, arguments: JSON.stringify(args) },
    }));
    const message = { role: "assistant", content: calls ? null : "finished", tool_calls };
    const finish_reason = calls ? "tool_calls" : "stop";
    const reply = { id: newName("chatcmpl"), usage: { prompt_tokens: 1, completion_tokens: 1, total_tokens: 2 } };
    if (request.stream) {
      const chunk = JSON.stringify({ ...reply, choices: [{ index: 0, delta: message, finish_reason }] });
      return [200, `data: ${chunk}\n\ndata: [DONE]\n\n`, { "Content-Type": "text/event-stream" }];
    }
    return [200, { ...reply, choices: [{ index: 0, message, finish_reason }] }];
  });
  return model;
}

function textOf(content) {
  return typeof content === "string" ? content : content.map((part) => part.text).join("");
}

const lostConnection = () => Promise.reject(Object.assign(new Error("no reply"), { code: "ECONNRESET" }));

/**
 * `converse({ model, functions, hosted, run, signal })` starts a conversation whose tools are guarded functions and
 * the named hosted tools. It returns how that ended: `{ stop }`, `{ resume }` if it is paused, or neither.
 * `openStream` starts one too, and returns its events.
 */
export function testAdapter(converse, openStream, { hasKeys = true, takesSameIds = true } = {}) {
  async function play(turns, options) {
    const model = await scriptedModel(...turns);
    model.sameIds = takesSameIds;
    const run = newName("run");
    return { model, run, ...(await converse({ model, run, functions: [], hosted: [], ...options })) };
  }

  test("the model reads a result, then the gateway's message, and may repeat on purpose", async () => {
    const refund = counted(gate, (args) => args);
    const call = [refund.name, { amount: 5, note: " late ", repeat_of: null }];
    const repeat = (told) => [[refund.name, { ...call[1], repeat_of: told.match(/c_\w+/)[0] }]];
    const { model, run } = await play([[call], [call], repeat], { functions: [refund] });

    const [first, second, third] = model.results();
    assert.equal(first, '{"amount":5,"note":"late"}');
    assert.match(second, /^REPLAN: .*repeat_of/s);
    assert.ok(third.startsWith(first), third);
    assert.equal(refund.runs, 2);
    assert.match(JSON.stringify(model.requests[0].tools[0].function.parameters.properties.repeat_of), /Leave this out/);
    const recorded = await server.calls({ run, status: "succeeded" });
    assert.deepEqual(
      recorded.map((call) => Boolean(call.idempotency_key)),
      [hasKeys, hasKeys],
    );
    assert.match(recorded[0].tool_call_id, /^call_/);
  });

  test("a stream that is read outside its run keeps its user", async () => {
    const refund = counted(gate);
    const turns = [1, 2, 3].map((amount) => [[refund.name, { amount }]]);
    const model = await scriptedModel(...turns);
    model.sameIds = false;
    const stream = await gate.run("r", { user: "ann" }, () => openStream({ model, functions: [refund] }));
    await gate.run("r", { user: "bo" }, async () => {
      for await (const _ of stream) await sleep(1);
    });
    const calls = await server.calls({ tool: refund.name });
    assert.deepEqual(
      calls.map(({ user }) => user),
      ["ann", "ann", "ann"],
    );
  });

  test("a read is made anew in each turn, and a warning reaches the model", async () => {
    const status = counted(gate, () => "waiting", { effect: "read" });
    const turns = Array(5).fill([[status.name, { amount: 1 }]]);
    const { model } = await play(turns, { functions: [status] });
    assert.equal(status.runs, 5);
    assert.match(model.results().at(-1), /^waiting\n\n\S/);
    assert.equal(model.requests[0].tools[0].function.parameters.properties.repeat_of, undefined);
  });

  test("stop ends the loop, once the turn's other calls have ended", async () => {
    const refund = counted(gate, lostConnection);
    const mail = counted(gate, () => server.call({ tool: refund.name, status: "unknown" }).then(() => "sent"));
    const turn = [refund, mail].map(({ name }) => [name, { amount: 5 }]);
    const { model, run, stop } = await play([turn, turn], { functions: [refund, mail] });
    assert.match(stop.message, /^STOP: /);
    assert.deepEqual([model.requests.length, refund.runs], [1, 1]);
    assert.equal((await server.calls({ run, status: "succeeded" })).length, 1);
  });

  test("an unknown call stops its retry after the tool has gained parameters", async () => {
    const item = z.object({ sku: z.string().regex(/^\p{Lowercase}+$/u) });
    const before = z.object({ amount: z.number(), items: z.array(item) });
    const after = before.extend({
      items: z.array(item.extend({ gift: z.boolean().default(false) })),
      currency: z.string().default("usd"),
      memo: z.string().nullable(),
      options: z.object({ notify: z.boolean().default(true) }).prefault({}),
    });
    const old = counted(gate, lostConnection);
    const args = { amount: 5, items: [{ sku: "a" }] };
    await play([[[old.name, args]]], { functions: [Object.assign(old, { schema: before })] });

    const paid = [];
    const deployed = Object.assign(
      gate.tool(old.name, ({ currency }) => paid.push(currency)),
      { schema: after },
    );
    const { stop } = await play([[[old.name, { ...args, memo: null }]]], { functions: [deployed] });
    assert.equal(stop.code, "outcome_unknown");
    await play([[[old.name, { ...args, memo: null, currency: "eur" }]]], { functions: [deployed] });
    assert.deepEqual(paid, ["eur"]);
  });

  let ticks = 0;
  const stamps = {
    "a new id": z.string().default(randomUUID),
    "a transform": z
      .string()
      .default("")
      .overwrite((id) => id || randomUUID()),
    "a time that is slow to change": z.number().default(() => ticks),
  };
  for (const [kind, stamp] of Object.entries(stamps)) {
    const schema = z.object({ amount: z.number(), meta: z.object({ stamp }) });
    const turnOf = ({ name }, amount = 5) => [[name, { amount, meta: {} }]];

    test(`a retry meets its twin though its schema adds ${kind}`, async () => {
      const pay = ({ amount }) => (++ticks && amount === 13 ? lostConnection() : "paid");
      const refund = Object.assign(counted(gate, pay), { schema });
      const { model } = await play([turnOf(refund), turnOf(refund), turnOf(refund, 13)], { functions: [refund] });
      assert.match(model.results()[1], /^REPLAN: .*repeat_of/s);
      const { stop } = await play([turnOf(refund, 13)], { functions: [refund] });
      assert.deepEqual([stop.code, refund.runs], ["outcome_unknown", 2]);
    });

    test(`an approved call runs though its schema adds ${kind}`, async () => {
      const refund = Object.assign(counted(gate, undefined, { approval: "true" }), { schema });
      // The Vercel AI SDK won't resume such a call, so the model makes it again.
      const { run, resume } = await play([turnOf(refund), turnOf(refund)], { functions: [refund] });
      const { id } = await server.call({ run, status: "pending" });
      await server.decide("approve", run);
      ticks++;
      assert.equal((await resume()).resume, undefined);
      assert.deepEqual([refund.runs, (await server.call({ run, status: "succeeded" })).id], [1, id]);
    });
  }

  test("a retry may spell out a default, and may be long, though its schema adds an id", async () => {
    const withId = schema.extend({ id: z.string().default(randomUUID) });
    const long = { amount: 5, note: "x".repeat(300_000) };
    const refund = Object.assign(counted(gate, lostConnection), { schema: withId });
    for (const args of [{ amount: 5 }, { amount: 5, note: "none" }, long, long]) {
      await play([[[refund.name, args]]], { functions: [refund] });
    }
    assert.equal(refund.runs, 2);
  });

  test("what the schema drops from the model's arguments need not be valid text", async () => {
    const refund = counted(gate, () => "paid");
    const { model } = await play([[[refund.name, { amount: 5, dropped: "\ud800" }]]], { functions: [refund] });
    assert.deepEqual(model.results(), ["paid"]);
  });

  test("what a tool's own code adds to the model's arguments tells two calls apart", async () => {
    const refund = counted(gate, lostConnection);
    const schema = z.object({ amount: z.number(), id: z.string().default(randomUUID) });
    for (const account of ["a", "b", "a"]) {
      const execute = (args) => refund(Object.assign(args, { account }));
      Object.defineProperties(execute, { name: { value: refund.name }, schema: { value: schema } });
      await play([[[refund.name, { amount: 5 }]]], { functions: [execute] });
    }
    assert.equal(refund.runs, 2);
  });

  test("an approval pauses the agent, and the call runs once it is given", async () => {
    const refund = counted(gate, (args) => args, { approval: "args.amount > 9" });
    const turn = [5, 10].map((amount) => [refund.name, { amount, note: " late " }]);
    const { model, run, resume } = await play([turn], { functions: [refund] });
    await eventually(async () => (await server.calls({ run, status: "pending" })).length === 1);
    assert.ok(refund.runs < 2);
    await server.decide("approve", run);
    assert.equal((await resume()).resume, undefined);
    assert.deepEqual(model.results().sort(), ['{"amount":10,"note":"late"}', '{"amount":5,"note":"late"}']);
    assert.equal(refund.runs, 2);
  });

  test("resuming approves nothing", async () => {
    const refund = counted(gate, undefined, { approval: "true" });
    const { model, run, resume } = await play([[[refund.name, { amount: 5 }]]], { functions: [refund] });
    const end = await resume();
    assert.ok(end.resume || model.results()[0].startsWith("WAIT: "));
    assert.deepEqual([refund.runs, (await server.calls({ run, status: "pending" })).length], [0, 1]);
  });

  test("after a denial the model calls nothing more", async () => {
    const refund = counted(gate, undefined, { approval: "args.amount > 9" });
    const turns = [10, 9].map((amount) => [[refund.name, { amount }]]);
    const { model, run, resume } = await play(turns, { functions: [refund] });
    await server.decide("deny", run);
    const { stop } = await resume();
    assert.match(stop?.message ?? model.results()[0], /^STOP: .*the lead says so/);
    assert.equal(refund.runs, 0);
  });

  test("hosted tools are offered, repaired and approved", async () => {
    const order_id = newName("o");
    const turns = ["1", 10].map((boxes) => [["ship", { order_id, boxes }]]);
    const { model, run, resume } = await play(turns, { hosted: ["ship"] });
    const offered = model.requests[0].tools.find((tool) => tool.function.name === "ship").function;
    assert.deepEqual(Object.keys(offered.parameters.properties).sort(), ["boxes", "order_id", "repeat_of"]);
    assert.equal(shop.count(order_id), 1);

    await server.decide("approve", run);
    await resume();
    assert.deepEqual(
      model.results().map((text) => text.split("\n")[0]),
      Array(2).fill(`{"shipped":"${order_id}"}`),
    );
    assert.equal(shop.count(order_id), 2);
  });

  test("a hosted tool that needs the user's credential is paused and resumed too", async () => {
    const order_id = newName("o");
    await gate.run(undefined, { user: newName(), credentials: { pay: "the-secret-of-ann" } }, async () => {
      const { run, resume } = await play([[["own", { order_id, boxes: 1 }]]], { hosted: ["own"] });
      await server.decide("approve", run);
      await resume();
    });
    assert.deepEqual([shop.count(order_id), shop.authorization], [1, "Bearer the-secret-of-ann"]);
  });

  test("the answer to a run that was aborted is lost, so another run is refused the same call", async () => {
    const leaving = new AbortController();
    const mayEnd = latch();
    const refund = counted(gate, () => mayEnd);
    const turns = [[[refund.name, { amount: 5 }]]];
    const aborted = play(turns, { functions: [refund], signal: leaving.signal }).catch(() => {});
    await eventually(() => refund.runs);
    leaving.abort();
    mayEnd.open();
    await aborted;
    await server.call({ tool: refund.name, status: "succeeded" });

    const { model } = await play(turns, { functions: [refund] });
    assert.match(model.results()[0], /^REPLAN: /);
    assert.equal(refund.runs, 1);
  });
}
