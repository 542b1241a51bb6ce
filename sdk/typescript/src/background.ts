/** Runs the `Keeper` on a thread of its own, so that a function that blocks the event loop keeps its lease. */

import { SHARE_ENV, Worker } from "node:worker_threads";
import { Keeper, type Task } from "./keeper.js";

let send: ((task: Task) => void) | undefined;
/** The leases that are being extended, in case the thread fails. */
const extending = new Map<string, Task>();

export function inBackground(task: Task): void {
  if (task.do === "extend") {
    extending.set(task.lease, task);
  } else {
    extending.delete(task.lease);
  }
  send ??= startThread();
  send(task);
}

/** A bundler may have left the thread's file behind. The keeper then runs on the caller's own thread. */
function startThread(): (task: Task) => void {
  try {
    const thread = new Worker(new URL("./keeper-thread.js", import.meta.url), { execArgv: [], env: SHARE_ENV });
    thread.on("error", () => {
      send = onThisThread();
      extending.forEach(send);
    });
    thread.unref();
    return (task) => thread.postMessage(task);
  } catch {
    return onThisThread();
  }
}

function onThisThread(): (task: Task) => void {
  const keeper = new Keeper();
  return (task) => keeper.take(task);
}
