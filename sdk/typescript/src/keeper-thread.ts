/** The entry of the thread that `background.ts` starts. */

import { parentPort } from "node:worker_threads";
import { Keeper, type Task } from "./keeper.js";

const keeper = new Keeper();
parentPort?.on("message", (task: Task) => keeper.take(task));
