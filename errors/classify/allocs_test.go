//go:build !race

// The race detector empties pools at random, so this holds only without it.

package classify

import "testing"

func TestSuccessAllocatesNothing(t *testing.T) {
	for _, body := range []string{smallSuccess, `{"status":"ok","code":"A1","error":null,"data":{"a":{"b":"\n"}}}`, `[{"id":1}]`, "plain text",
		": ping\n\ndata: 1\n\ndata: {\"n\":2}\n\n", "{\"n\":1}\n{\"n\":2}\n",
		`<Reply><Status>OK</Status><ErrorCode>0</ErrorCode><Ref type="a">7</Ref></Reply>`, "result=0&message=Approved&ref=7"} {
		r := write(answer(200, body))
		if n := testing.AllocsPerRun(10, func() { _ = Response(r, now) }); n != 0 {
			t.Errorf("%v allocations for %s", n, body)
		}
	}
}
