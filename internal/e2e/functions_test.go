package e2e

import (
	"regexp"
	"testing"
)

var callID = regexp.MustCompile(`"id":"(c_\w+)"`)

func TestALeaseOutlivesKill9(t *testing.T) {
	t.Parallel()
	EachStore(t, func(t *testing.T, flags ...string) {
		g := Start(t, "tools:\n  wire: {function: {}, approval: 'true'}", flags...)
		post := func(path, body string, parts ...string) string {
			t.Helper()
			return callID.FindStringSubmatch(g.HTTP(AgentToken, "POST", "/v1/calls"+path, body).Is(t, 200, parts...).Body)[1]
		}
		const (
			refund = `{"tool": "refund", "arguments": {"n": 1}, "definition": {"timeout": "1h"}, "idempotency_key": "k", `
			brief  = `{"tool": "brief", "arguments": {}, "definition": {"timeout": "50ms"}, `
			run    = `"next":"run"`
		)
		running := post(":begin", refund+`"lease": "a"}`, run, `"timeout":"1h0m0s"`, `"attempt":1`, `"arguments":{"n":`)
		lapsed := post(":begin", brief+`"lease": "b"}`, run)
		held := post(":begin", `{"tool": "wire", "arguments": {}}`, "awaiting_approval")
		g.Kill()
		g.Restart()

		post(":begin", refund+`"lease": "x", "wait": "0s"}`, `"code":"running"`)
		g.HTTP(AgentToken, "POST", "/v1/calls/"+running+":finish", `{"lease": "x", "result": 1}`).Is(t, 409)
		post("/"+running+":extend", `{"lease": "a"}`, run)
		post("/"+running+":finish", `{"lease": "a", "attempt": 1, "result": null}`, "succeeded")
		post(":begin", brief+`"lease": "y"}`, "outcome_unknown")
		post("/"+lapsed+":finish", `{"lease": "b", "result": {"ok": true}}`, "succeeded")
		g.HTTP(OperatorToken, "POST", "/v1/calls/"+held+":approve", `{}`).Is(t, 200)
		g.Kill()
		g.Restart()

		post(":begin", refund+`"lease": "x"}`, "succeeded", `"replayed":true`)
		Equal(t, post(":begin", `{"tool": "wire", "arguments": {}, "lease": "c"}`, run), held)
		post("/"+held+":finish", `{"lease": "c", "error": {"message": "no", "kind": "timeout"}}`, `"status":"unknown"`)
		g.HTTP(AgentToken, "GET", "/v1/tools", "").Is(t, 200, `"refund"`, `"is_function":true`)
		Lacks(t, g.HTTP(AgentToken, "GET", "/v1/tools?format=openai", "").Is(t, 200).Body, "refund", "wire")
	})
}
