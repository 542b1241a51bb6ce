package mcptool

import (
	"testing"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/mcpwire"
	"github.com/toolgate/toolgate/tools"
)

func TestAServersErrorIsNeverASuccess(t *testing.T) {
	for fault, want := range map[string]errors.Reach{
		`{"code":0,"message":"boom"}`:            errors.Unclear, // as the Go SDK sends any plain error
		`{"code":200,"message":"OK"}`:            errors.Unclear,
		`{}`:                                     errors.Unclear,
		`false`:                                  errors.Unclear,
		`{"code":-32602,"message":"No such id"}`: errors.Rejected,
	} {
		reply, err := replyOf(&mcpwire.Message{Error: []byte(fault)})
		if err != nil {
			t.Fatal(err)
		}
		if f := new(tools.Tool).Judge(reply, time.Now()); f == nil || f.Reach != want {
			t.Errorf("%s: got %+v, want the reach %d", fault, f, want)
		}
	}
}
