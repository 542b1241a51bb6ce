// Guards a refund. Run it with the toolgate binary on the PATH, or with TOOLGATE_URL and TOOLGATE_TOKEN set.

import { randomUUID } from "node:crypto";
import { CallError, currentCall, Gateway } from "toolgate-client";

const gate = new Gateway();

const refund = gate.tool(
  "refund",
  async ({ order_id, amount }) => {
    console.log(`paying ${amount} for ${order_id}`);
    if (amount === 700) throw new DOMException("the bank did not answer", "TimeoutError");
    return { refund_id: `r_${currentCall().id}` };
  },
  { identity: ["order_id", "amount"] },
);

const orderId = `o_${randomUUID().slice(0, 6)}`;
await gate.run(`ticket-${orderId}`, { user: "u_7" }, async () => {
  // Each is paid once, though it is asked for twice.
  for (const amount of [500, 500, 700, 700]) {
    try {
      console.log(await refund({ order_id: orderId, amount }));
    } catch (error) {
      if (!(error instanceof CallError)) throw error;
      console.log(error.message);
    }
  }
});
