// Times an empty function that toolgate guards. See Time in bench/frameworks/loop.go.

import { Gateway } from "toolgate-client";

const [callers, warmUp, seconds] = process.argv.slice(2).map(Number);
const now = () => performance.now() / 1000;

let runs = 0;
let orders = 0;
const inputSchema = {
  type: "object",
  properties: { order_id: { type: "string" }, amount: { type: "integer" } },
  required: ["order_id", "amount"],
};
const empty = new Gateway().tool("empty", () => void runs++, { inputSchema });

async function callUntil(end) {
  const latencies = [];
  do {
    const start = now();
    await empty({ order_id: `o_${orders++}`, amount: 500 });
    latencies.push(now() - start);
  } while (now() < end);
  return latencies;
}

async function measure(span) {
  runs = 0;
  const start = now();
  const cpuAtStart = process.cpuUsage();
  const latencies = await Promise.all(Array.from({ length: callers }, () => callUntil(start + span)));
  const { user, system } = process.cpuUsage(cpuAtStart);
  return { seconds: now() - start, cpu_seconds: (user + system) / 1e6, runs, latencies: latencies.flat() };
}

await measure(warmUp);
console.log(JSON.stringify(await measure(seconds)));
