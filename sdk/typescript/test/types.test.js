import assert from "node:assert/strict";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import ts from "typescript";

test("the SDK's declarations fit each framework's", () => {
  const settings = { strict: true, skipLibCheck: true, module: "nodenext", target: "es2022" };
  const { options } = ts.convertCompilerOptionsFromJson(settings, ".");
  const program = ts.createProgram([fileURLToPath(new URL("types.ts", import.meta.url))], options);
  assert.equal(ts.formatDiagnostics(ts.getPreEmitDiagnostics(program), ts.createCompilerHost(options)), "");
});
