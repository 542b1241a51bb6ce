// The gateway, the network or the program's own process fails.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import {
  AGENT,
  counted,
  eventually,
  latch,
  newFolder,
  newName,
  refusal,
  relay,
  Server,
  serve,
  startWithShop,
} from "./rig.js";

const { server, shop } = await startWithShop();

/** Starts a program that has a `gate`. */
function program(url, code, sdk = import.meta.resolve("toolgate-client")) {
  const opening = `import { Gateway } from "${sdk}"; const gate = new Gateway({ patience: 0 });`;
  const env = { TOOLGATE_URL: url, TOOLGATE_TOKEN: AGENT };
  return spawn(process.execPath, ["--input-type=module", "--eval", opening + code], { env });
}

async function statusOf(tool, of = server) {
  return (await of.call({ tool })).status;
}

describe("faults", { concurrency: true }, () => {
  test("lost replies to begin, finish and a hosted call cost nothing", async () => {
    let replies = 0;
    const gate = server.gate({ url: await relay(server, () => ++replies % 3 === 0) });
    const refund = counted(gate);
    assert.equal(await refund(), "done");
    assert.deepEqual(await gate.call("ship", { order_id: "o_1" }), { shipped: "o_1" });
    assert.deepEqual([refund.runs, shop.count("o_1"), replies], [1, 1, 9]);
  });

  test("with the gateway away, nothing runs, and the model is told so", async () => {
    const url = await serve(() => [503, { error: { message: "draining" } }]);
    const gate = server.gate({ url, patience: 0 });
    const refund = counted(gate);
    for (const error of [await refusal(refund()), await refusal(gate.call("ship"))]) {
      assert.deepEqual([error.code, error.next, error.sideEffect], ["gateway_unavailable", "retry", "none"]);
      assert.match(error.message, /was not run/);
    }
    assert.equal(refund.runs, 0);
  });

  test("a begin whose replies are all lost is withdrawn, so its retry runs", async () => {
    let replies = 0;
    const refund = counted(server.gate({ url: await relay(server, () => ++replies > 2), patience: 0 }));
    assert.equal((await refusal(refund())).next, "retry");
    await server.call({ tool: refund.name, status: "failed" });
    assert.deepEqual([await refund(), refund.runs], ["done", 1]);
  });

  test("a gateway that has frozen is given up", async () => {
    const url = await serve((_path, _body, response) => once(response, "close").then(() => undefined));
    const refund = counted(server.gate({ url, patience: 0 }));
    assert.equal((await refusal(refund())).code, "gateway_unavailable");
  });

  test("a hosted call that is never answered may have run", async () => {
    const gate = server.gate({ url: await relay(server, () => false), patience: 0 });
    const error = await refusal(gate.call("ship", { order_id: "o_2" }));
    assert.deepEqual([error.status, error.next], ["unknown", "stop"]);
    await eventually(() => shop.count("o_2") === 1);
  });

  test("a call waits for its twin for longer than its timeout, and the twin keeps its lease", async () => {
    const refund = counted(server.gate({ patience: 0 }), () => sleep(8000), { timeout: "5s" });
    const first = refund();
    await eventually(() => refund.runs);
    assert.equal((await refusal(refund())).code, "duplicate");
    await first;
  });

  test("a call goes on through a restart of the gateway", async () => {
    const own = await Server.start();
    let restarted;
    const refund = counted(own.gate(), async () => {
      await own.kill();
      restarted = own.start();
    });
    await refund();
    await restarted;
    assert.deepEqual([refund.runs, await statusOf(refund.name, own)], [1, "succeeded"]);
  });

  test("a finish that can't be delivered gives the result or a stop, and is delivered later", async () => {
    const own = await Server.start();
    const gate = own.gate({ patience: 0 });
    const killed = latch();
    const paid = counted(gate, () => killed.then(() => "paid"));
    const failed = counted(gate, () => killed.then(() => Promise.reject(new Error("no funds"))));
    const endings = Promise.all([paid(), refusal(failed())]);
    await eventually(() => paid.runs && failed.runs);
    killed.open(await own.kill());
    const [result, error] = await endings;
    assert.deepEqual([result, error.next, error.sideEffect], ["paid", "stop", "possible"]);

    await own.start();
    await own.call({ tool: paid.name, status: "succeeded" });
    await own.call({ tool: failed.name, status: "failed" });
  });

  test("a finish that is still being delivered does not keep the process alive", async () => {
    const url = await relay(server, (path) => path.endsWith(":begin"));
    const child = program(url, `await gate.tool("${newName()}", () => 1)()`);
    assert.deepEqual(await once(child, "exit"), [0, null]);
  });

  test("a function does not start under a grant that has run out", async () => {
    const refund = counted(server.gate({ url: await relay(server, holdUpBegin) }), undefined, { timeout: "1s" });
    async function holdUpBegin(path) {
      return !path.endsWith(":begin") || server.call({ tool: refund.name, status: "unknown" });
    }
    assert.equal((await refusal(refund())).sideEffect, "none");
    assert.equal(refund.runs, 0);
  });

  test("a replay whose result is not fetched is no call to retry", async () => {
    const gate = server.gate({ url: await relay(server, (path) => /:(begin|finish)$/.test(path)), patience: 0 });
    const report = counted(gate, () => "long ".repeat(20_000));
    await gate.options({ key: report.name }, report);
    assert.equal((await refusal(gate.options({ key: report.name }, report))).next, "stop");
  });

  test("the answer is lost if its caller leaves while the finish is under way", async () => {
    const leaving = new AbortController();
    const leavesAtFinish = (path) => {
      if (path.endsWith(":finish")) leaving.abort();
      return true;
    };
    const gate = server.gate({ url: await relay(server, leavesAtFinish) });
    const refund = counted(gate);
    await gate.run("first", () => gate.options({ signal: leaving.signal }, refund));
    assert.equal((await refusal(gate.run("second", refund))).code, "duplicate");
  });

  test("an integer that a number would round keeps its digits", async () => {
    const result = String.raw`{"id":-9007199254740993,"n":[1000000000000000000,0.12345678901234568],"s":"\"9007199254740993\\"}`;
    const url = await serve(() => [200, `{"next":"continue","result":${result}}`]);
    const exact = { id: "-9007199254740993", n: [1e18, 0.12345678901234568], s: '"9007199254740993\\' };
    assert.deepEqual(await server.gate({ url }).call("ship"), exact);
  });

  test("a process that is killed inside the function leaves the call unknown", async () => {
    const name = newName();
    const code = `await gate.tool("${name}", () => process.kill(process.pid, "SIGKILL"), { timeout: "5s" })()`;
    assert.deepEqual(await once(program(server.url, code), "exit"), [null, "SIGKILL"]);
    const again = server.gate().tool(name, assert.fail, { timeout: "5s" });
    assert.equal((await refusal(again())).next, "stop");
  });

  /** Runs a function that takes longer than its lease, and then reports whether its call is still pending. */
  async function keepsLease(wait, sdk) {
    const name = newName();
    const code = `
      await gate.tool("${name}", async () => {
        ${wait};
        console.log("waited");
        await new Promise((go) => process.stdin.on("end", go).resume());
      }, { timeout: "5s" })();`;
    const child = program(server.url, code, sdk);
    await once(child.stdout, "data");
    const status = await statusOf(name);
    child.stdin.end();
    await once(child, "exit");
    return status === "pending";
  }

  test("a function that blocks the event loop keeps its lease", async () => {
    assert.ok(await keepsLease("Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 8000)"));
  });

  test("a lease is extended though a bundler has left the thread's file behind", async () => {
    const folder = newFolder();
    cpSync(new URL("../dist", import.meta.url), folder, { recursive: true });
    writeFileSync(join(folder, "package.json"), '{"type": "module"}');
    rmSync(join(folder, "keeper-thread.js"));
    assert.ok(await keepsLease("await new Promise((go) => setTimeout(go, 8000))", join(folder, "index.js")));
  });
});
