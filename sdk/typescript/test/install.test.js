// The SDK installs into an empty project from a checkout in which nothing has been installed or built.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { cpSync, existsSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { BINARY, CHECKOUT, newFolder } from "./rig.js";

const NPM_ENV = { ...process.env, npm_config_prefer_offline: "true", npm_config_audit: "false" };

async function run(cwd, [program, ...args], env = NPM_ENV) {
  return (await promisify(execFile)(program, args, { cwd, env })).stdout;
}

function freshCheckout() {
  const folder = newFolder();
  const filter = (path) => !["node_modules", "dist"].includes(basename(path));
  for (const path of ["package.json", ".gitignore", "sdk/typescript"]) {
    cpSync(join(CHECKOUT, path), join(folder, path), { recursive: true, filter });
  }
  return folder;
}

const page = readFileSync(join(CHECKOUT, "docs/functions.md"), "utf8");
const [fromCheckout, fromGit] = page.match(/^npm install .*/gm);

/** Each returns the command that installs the SDK from a checkout. */
const sources = {
  "a checkout": () => fromCheckout,
  async "a git URL"(checkout) {
    const git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"];
    for (const command of [["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "The SDK"]]) {
      await run(checkout, [...git, ...command]);
    }
    return fromGit;
  },
};

/** Installs a stand-in for a framework, from a tarball so that no registry is asked. */
async function installFramework(project) {
  const folder = newFolder();
  writeFileSync(join(folder, "package.json"), '{"name": "ai", "version": "6.0.0"}');
  writeFileSync(join(folder, "index.js"), "");
  const tarball = await run(project, ["npm", "pack", "--silent", folder]);
  await run(project, ["npm", "install", `./${tarball.trim()}`]);
}

for (const [name, source] of Object.entries(sources)) {
  test(`it installs from ${name}, and its example runs`, async (t) => {
    const [project, checkout] = [newFolder(), freshCheckout()];
    writeFileSync(join(project, "package.json"), "{}");
    const names = { CHECKOUT: checkout, REPOSITORY_URL: `file://${checkout}` };
    await run(project, ["sh", "-c", await source(checkout)], { ...NPM_ENV, ...names });
    const { packages } = JSON.parse(readFileSync(join(project, "package-lock.json")));
    assert.deepEqual(Object.keys(packages), ["", "node_modules/toolgate-client"]);

    // A later install must leave the adapter where it finds the project's framework.
    await installFramework(project);
    const entry = await run(project, [process.execPath, "--print", 'require.resolve("toolgate-client/ai")']);
    assert.ok(existsSync(entry.replace(/js\n$/, "d.ts")));
    assert.ok(createRequire(entry.trim()).resolve("ai"));

    // The user has the binary, and no gateway yet.
    symlinkSync(BINARY, join(project, "toolgate"));
    const env = { HOME: project, PATH: project, TOOLGATE_HTTP: "127.0.0.1:0", TOOLGATE_GRPC: "127.0.0.1:0" };
    t.after(() => run(project, [BINARY, "stop"], env));
    cpSync(join(CHECKOUT, "examples/functions/refund.mjs"), join(project, "refund.mjs"));
    const output = await run(project, [process.execPath, "refund.mjs"], env);
    assert.match(output, /^paying 500 .*\n.*r_c_.*\nREPLAN: .*already ran.*\npaying 700 .*\nSTOP: .*\nSTOP: .*\n$/);
  });
}

test("the repository's own package.json, which git installs use, describes the same package", () => {
  const read = (path) => readFileSync(join(CHECKOUT, path), "utf8");
  const shared = ({ name, version, exports, engines, peerDependencies, peerDependenciesMeta }) => [
    name,
    version,
    exports,
    engines,
    peerDependencies,
    peerDependenciesMeta,
  ];
  const outer = JSON.parse(read("package.json").replaceAll("sdk/typescript/", ""));
  assert.deepEqual(shared(outer), shared(JSON.parse(read("sdk/typescript/package.json"))));
});
