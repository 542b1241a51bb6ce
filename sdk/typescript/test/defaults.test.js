// Finding the defaults that a program computes.

import assert from "node:assert/strict";
import { test } from "node:test";
import { computedDefault } from "../dist/defaults.js";

test("a program's tests may have stopped the clock", (t) => {
  t.mock.method(Date, "now", () => 1e12);
  const withFee = (fee) => () => ({ properties: { fee: { default: fee() } } });
  const [constant, random] = [() => 1, Math.random].map((fee) => computedDefault(withFee(fee)));
  assert.deepEqual([constant, random], [undefined, "fee"]);
});
