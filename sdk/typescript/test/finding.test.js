// How a program with no settings finds its gateway.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Gateway } from "toolgate-client";
import { BINARY, counted, newFolder, refusal, Server, serve, TOKENS } from "./rig.js";

const { PATH } = process.env;
const withBinary = newFolder();
symlinkSync(BINARY, join(withBinary, "toolgate"));

/** Gives this process a new home and only these variables. A gateway that it starts is stopped after the test. */
function setEnvironment(t, variables) {
  for (const name of Object.keys(process.env)) delete process.env[name];
  const ports = { TOOLGATE_HTTP: "127.0.0.1:0", TOOLGATE_GRPC: "127.0.0.1:0" };
  Object.assign(process.env, { HOME: newFolder(), PATH: newFolder(), ...ports, ...variables });
  t.after(() => execFileSync(BINARY, ["stop"], { stdio: "ignore", env: { ...process.env, TOOLGATE_URL: "" } }));
}

test("it starts a local gateway, and again if that has stopped", async (t) => {
  setEnvironment(t, { PATH: withBinary });
  const refund = counted(new Gateway(), undefined, { identity: ["order"] });
  await Promise.all([refund({ order: 1 }), refund({ order: 2 })]);
  execFileSync(BINARY, ["stop"]);
  assert.equal((await refusal(refund({ order: 1 }))).code, "duplicate");
});

test("it finds a running gateway with no binary, by its folder or its address", async (t) => {
  const server = await Server.start("");
  setEnvironment(t, { TOOLGATE_DATA: server.data });
  for (const url of [undefined, `${server.url}/`, server.url.replace("http://", "")]) {
    assert.equal(await counted(new Gateway({ url }))(), "done");
  }
  await assert.rejects(counted(new Gateway({ url: await serve(assert.fail) }))(), /set TOOLGATE_TOKEN/);
});

test("it does not replace someone else's gateway, and follows it to another port", async (t) => {
  const server = await Server.start("");
  setEnvironment(t, { TOOLGATE_DATA: server.data, PATH: withBinary });
  const refund = counted(new Gateway({ patience: 0 }));
  await refund({ order: 1 });
  await server.kill();
  assert.equal((await refusal(refund({ order: 2 }))).code, "gateway_unavailable");
  await server.start("127.0.0.1:0");
  assert.equal(await refund({ order: 2 }), "done");
});

test("it refuses a gateway that runs with another configuration than TOOLGATE_CONFIG", async (t) => {
  const server = await Server.start("");
  const config = join(newFolder(), "other.yaml");
  writeFileSync(config, "");
  setEnvironment(t, { TOOLGATE_DATA: server.data, TOOLGATE_CONFIG: config, PATH: withBinary });
  await assert.rejects(counted(new Gateway())(), /was not started with/);
});

test("it refuses a gateway that comes back with another configuration", async (t) => {
  const [ours, theirs] = ["ours.yaml", "theirs.yaml"].map((name) => join(newFolder(), name));
  writeFileSync(ours, "");
  writeFileSync(theirs, "");
  setEnvironment(t, { TOOLGATE_CONFIG: ours, PATH: withBinary });
  const refund = counted(new Gateway({ patience: 0.5 }));
  await refund({ order: 1 });
  execFileSync(BINARY, ["stop"]);
  execFileSync(BINARY, ["start", "--config", theirs]);
  assert.match((await refusal(refund({ order: 2 }))).cause.message, /uses .*theirs.yaml/);
});

test("it says when a running gateway ignores this folder's configuration", async (t) => {
  const server = await Server.start("");
  const [before, project] = [process.cwd(), newFolder()];
  writeFileSync(join(project, "toolgate.yaml"), "");
  process.chdir(project);
  t.after(() => process.chdir(before));
  setEnvironment(t, { TOOLGATE_DATA: server.data });
  const warn = t.mock.method(process, "emitWarning", () => {});
  await new Gateway().tools();
  process.env.PATH = withBinary;
  await new Gateway().tools();
  const warnings = warn.mock.calls.map((call) => call.arguments[0]);
  assert.equal(warnings.length, 2);
  assert.match(warnings[0], /not on the PATH to check/);
  assert.match(warnings[1], /toolgate.yaml in this folder .* the gateway uses /);
});

test("the address that a killed gateway left is sent nothing", async (t) => {
  const data = newFolder();
  let requests = 0;
  const url = await serve(() => void requests++);
  // On Linux it makes no difference that another process has the gateway's id by now.
  const pid = process.platform === "linux" ? process.ppid : 2 ** 22;
  writeFileSync(join(data, "server.json"), JSON.stringify({ url, pid }));
  writeFileSync(join(data, "agent.token"), "secret");
  setEnvironment(t, { TOOLGATE_DATA: data });
  assert.match((await refusal(counted(new Gateway({ patience: 0 }))())).cause.message, /toolgate is not on the PATH/);
  assert.equal(requests, 0);
});

test("TLS needs a trusted certificate", async () => {
  const [key, cert, both] = ["key", "cert", "both"].map((name) => join(newFolder(), name));
  const subject = ["-subj", "/CN=toolgate", "-addext", "subjectAltName=IP:127.0.0.1"];
  const request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", cert, ...subject];
  execFileSync("openssl", request, { stdio: "ignore", env: { PATH } });
  writeFileSync(both, Buffer.concat([readFileSync(cert), readFileSync(key)]));
  const server = await Server.start(TOKENS, ["--tls-cert", cert, "--tls-key", key, "--tls-client-ca", cert]);
  assert.equal(await counted(server.gate({ ca: cert, clientCert: both }))(), "done");
  await assert.rejects(counted(server.gate())(), /TOOLGATE_CA/);
  await assert.rejects(counted(server.gate({ ca: cert }))(), /TOOLGATE_CLIENT_CERT/);
});
