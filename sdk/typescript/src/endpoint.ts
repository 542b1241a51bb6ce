/** Finds the gateway and its token, as the `toolgate` command does. */

import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { readdir, readFile, readlink, realpath } from "node:fs/promises";
import { homedir } from "node:os";
import { isAbsolute, join, resolve } from "node:path";
import { isDeepStrictEqual, promisify } from "node:util";
import { GatewayError, Unreachable, warn } from "./errors.js";

export interface GatewayOptions {
  /** Its address. The default is `TOOLGATE_URL`, or else the local gateway, which is started if none runs. */
  url?: string | undefined;
  /** An agent's token. The default is `TOOLGATE_TOKEN`, or else the local gateway's. */
  token?: string | undefined;
  /** A PEM file of certificates to trust for it. The default is `TOOLGATE_CA`. */
  ca?: string | undefined;
  /** A PEM file with a certificate and its key. The default is `TOOLGATE_CLIENT_CERT`. */
  clientCert?: string | undefined;
  /** The seconds for which a request is resent while the gateway is away. The default is 10. */
  patience?: number | undefined;
}

/** A gateway, and how to talk to it. What is empty has not been found. */
export interface Endpoint {
  url: string;
  token: string;
  ca: string;
  clientCert: string;
}

/** What a running server writes in its data folder. */
interface Server {
  url: string;
  pid: number;
  cert?: string;
  config?: string;
}

/** Fills in what the program left out, from the environment and then from the local gateway's data folder. */
export class Finder {
  readonly #options: GatewayOptions;
  /** A finder that only follows calls which have begun leaves the configuration to the one that began them. */
  readonly #onlyFollows: boolean;
  #foundBefore: boolean;
  #startedIt = false;
  #checked: Server | undefined;

  constructor(options: GatewayOptions, onlyFollows = false) {
    this.#options = options;
    this.#onlyFollows = onlyFollows;
    this.#foundBefore = onlyFollows;
  }

  async find(): Promise<Endpoint> {
    try {
      const endpoint = await this.#look();
      this.#foundBefore = true;
      return endpoint;
    } catch (error) {
      if (this.#foundBefore && error instanceof GatewayError) {
        throw new Unreachable(error.message); // the settings were right once, so the gateway is only away
      }
      throw error;
    }
  }

  async #look(): Promise<Endpoint> {
    const given = withEnvironment(this.#options);
    if (given.url && given.token) {
      return given;
    }
    const folder = dataFolder();
    const server = given.url ? await runningServer(folder) : await this.#localServer(folder);
    // The folder's token goes to the folder's server alone.
    if (server === undefined || (given.url && given.url !== server.url)) {
      throw new GatewayError(`set TOOLGATE_TOKEN to a token for ${given.url}`);
    }
    const token = given.token || (await agentToken(folder));
    return { url: server.url, token, ca: given.ca || (server.cert ?? ""), clientCert: given.clientCert };
  }

  async #localServer(folder: string): Promise<Server> {
    let server = await runningServer(folder);
    let advice = '; start one with "toolgate serve"';
    // Someone else's gateway is not replaced while it restarts: ours might have another configuration.
    if (server === undefined && (this.#startedIt || !this.#foundBefore)) {
      this.#startedIt = await start();
      if (!this.#startedIt) {
        advice = ", and toolgate is not on the PATH to start one; add its folder to the PATH";
      }
      server = await runningServer(folder);
    } else if (server !== undefined && !this.#onlyFollows && !isDeepStrictEqual(server, this.#checked)) {
      await checkConfiguration(server);
    }
    if (server === undefined) {
      throw new Unreachable(`no gateway runs on ${folder}${advice}, or set TOOLGATE_URL`);
    }
    this.#checked = server;
    return server;
  }
}

/** Has `toolgate start` fail or warn if the running gateway does not use this program's configuration. */
async function checkConfiguration(server: Server): Promise<void> {
  if (await start()) {
    return;
  }
  if (variable("TOOLGATE_CONFIG") || existsSync("toolgate.yaml")) {
    const config = server.config ?? "none";
    warn(`toolgate is not on the PATH to check this program's configuration; the gateway was started with ${config}`);
  }
}

function variable(name: string): string {
  return process.env[name]?.trim() ?? "";
}

function withEnvironment(options: GatewayOptions): Endpoint {
  const url = (options.url || variable("TOOLGATE_URL")).replace(/\/$/, "");
  return {
    url: url && !url.includes("://") ? `http://${url}` : url,
    token: options.token?.trim() || variable("TOOLGATE_TOKEN"),
    ca: options.ca || variable("TOOLGATE_CA"),
    clientCert: options.clientCert || variable("TOOLGATE_CLIENT_CERT"),
  };
}

function dataFolder(): string {
  if (variable("TOOLGATE_DATA")) {
    return resolve(variable("TOOLGATE_DATA"));
  }
  if (isAbsolute(variable("XDG_DATA_HOME"))) {
    return join(variable("XDG_DATA_HOME"), "toolgate");
  }
  return join(homedir(), process.platform === "darwin" ? "Library/Application Support" : ".local/share", "toolgate");
}

/** Runs `toolgate start`, and returns false if the command is not on the path. */
async function start(): Promise<boolean> {
  try {
    const { stderr } = await promisify(execFile)("toolgate", ["start"]);
    if (stderr) {
      warn(stderr.trim());
    }
    return true;
  } catch (error) {
    const { code, stderr, message } = error as NodeJS.ErrnoException & { stderr?: string };
    if (code === "ENOENT") {
      return false;
    }
    throw new GatewayError(`"toolgate start" failed: ${stderr?.trim() || message}`);
  }
}

async function runningServer(folder: string): Promise<Server | undefined> {
  try {
    const path = await realpath(join(folder, "server.json"));
    const server: Server = JSON.parse(await readFile(path, "utf8"));
    return (await holdsFile(server.pid, path)) ? server : undefined;
  } catch {
    return undefined; // the file is missing or empty, or its process is gone
  }
}

/**
 * The address that a killed server left behind must not be sent a token. Node can't test the server's lock on its
 * file, but Linux shows whether the process has the file open. Elsewhere it must be alive, and this user's.
 */
async function holdsFile(pid: number, path: string): Promise<boolean> {
  if (pid === process.pid) {
    return false; // this process has been given the dead server's id, and may have the file open to read it
  }
  if (process.platform !== "linux") {
    return process.kill(pid, 0);
  }
  for (const descriptor of await readdir(`/proc/${pid}/fd`)) {
    const target = await readlink(`/proc/${pid}/fd/${descriptor}`).catch(() => "closed since");
    if (target === path) {
      return true;
    }
  }
  return false;
}

async function agentToken(folder: string): Promise<string> {
  try {
    return (await readFile(join(folder, "agent.token"), "utf8")).trim();
  } catch (error) {
    throw new GatewayError(`set TOOLGATE_TOKEN to one of the gateway's tokens: ${error}`);
  }
}
