package console

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolgate/toolgate/errors"
)

func TestActivityKeepsAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var a Activity
		a.Record("old", errors.Loop, 0)
		time.Sleep(59 * time.Minute)
		for i := range 100 {
			a.Record("new", "", time.Duration(i+1)*time.Millisecond)
		}
		if s := a.history("").Summary(); s.Calls != 101 || s.ByLayer != [4]int{3: 1} {
			t.Errorf("within the hour: %+v", s)
		}
		time.Sleep(time.Minute)
		a.Record("new", errors.NotFound, 0)
		s := a.history("").Summary()
		if s.Calls != 101 || s.ByLayer != [4]int{1: 1} || len(a.byTool) != 1 {
			t.Errorf("after the hour: %+v of %d tools", s, len(a.byTool))
		}
		if s.Median.Round(10*time.Millisecond) != 50*time.Millisecond || s.P95 < 64*time.Millisecond || s.P95 > 128*time.Millisecond {
			t.Errorf("of 1 to 100 ms, the median is %v and the 95th percentile %v", s.Median, s.P95)
		}
		calls := a.history("new").charts()[0]
		if calls.Top != "100" || len(calls.Columns) != 2 || calls.Columns[0].X != calls.Minutes-2 || calls.Columns[0].Blocks[0] != (block{"fine", 0, 100}) {
			t.Errorf("the chart is %+v", calls)
		}
	})
}

func TestPayloadsStayExact(t *testing.T) {
	for text, want := range map[string]string{
		`{"b":9007199254740993,"a":1.10e400}`: `{"b": 9007199254740993, "a": 1.10e400}`,
		`{"amount":12`:                        `{"amount":12`,
		`{"a":1,"a":2}`:                       `{"a": 1, "a": 2}`,
		"\"pay \u202e001\U000e0041 é\"":       `"pay \u202e001\udb40\udc41 é"`,
		"two\r\nlines":                        "two\\u000d\nlines",
	} {
		if got := payloadOf(text).Text; got != want {
			t.Errorf("%q is shown as %q, want %q", text, got, want)
		}
	}
}
