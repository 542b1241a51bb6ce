// Undoing what a tool's schema has made of a model's arguments.

import assert from "node:assert/strict";
import { test } from "node:test";
import { modelArguments, snapshot, UNUSED } from "../dist/model-input.js";

const undone = (written, parsed, args = parsed) => modelArguments({ tool: "t", written, parsed }, args);

test("an id is undone at any depth, beside what the tool's own code adds", () => {
  const [first, retry] = ["a", "b"].map((id) => {
    const parsed = { lines: [{ sku: 1, id }], meta: { id } };
    return undone({ lines: [{ sku: 1 }] }, parsed, { ...parsed, meta: { id, source: "agent" } });
  });
  assert.deepEqual(first, retry);
  assert.deepEqual(first, { lines: [{ sku: 1 }], meta: { source: "agent" }, [UNUSED]: first[UNUSED] });
});

test("what the function is not given is only in a digest, and still tells calls apart", () => {
  const [five, six] = [5, 6].map((dollars) => undone({ dollars }, { cents: 100 * dollars }));
  assert.deepEqual(Object.keys(five), [UNUSED]);
  assert.notDeepEqual(five, six);
});

test("a value of the tool's own is not taken for the model's", () => {
  assert.notDeepEqual(undone({ n: 5 }, { n: 500 }), undone({ n: 5 }, { n: 500 }, { n: 5 }));
  assert.notDeepEqual(undone({}, { a: 1, b: 2 }, { a: 1 }), undone({}, { a: 1, b: 2 }, { b: 2 }));
});

test("a snapshot passes over what JSON can't hold", () => {
  const client = {};
  client.pool = client;
  assert.deepEqual(snapshot({ amount: 5, client, big: 1n, none: undefined }), { amount: 5 });
});
