package cmdtool

import (
	"fmt"

	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/tools"
	"github.com/toolgate/toolgate/tools/process"
)

const tailSize = 64 << 10

// output keeps the start of a stream and its end, where the faults tend to be. It takes all that
// is written, so that a program blocks on a full pipe only while its output waits for room.
type output struct {
	limit    int
	monitor  tools.Monitor
	makeRoom func(size int)
	head     []byte
	tail     process.Tail
	dropped  int // bytes that are not in head
}

func newOutput(limit int, monitor tools.Monitor) *output {
	return &output{limit: limit, monitor: monitor, makeRoom: func(int) {}, tail: process.Tail{Size: tailSize}}
}

func (o *output) Write(p []byte) (int, error) {
	o.monitor.Alive(nil)
	fits := min(len(p), o.limit-len(o.head))
	o.makeRoom(len(o.head) + fits)
	o.head, o.dropped = append(o.head, p[:fits]...), o.dropped+len(p)-fits
	_, err := o.tail.Write(p[fits:])
	return len(p), err
}

// text returns what was kept. Where a part was left out, no half of a secret stands beside the gap.
func (o *output) text(secrets *redact.Secrets) string {
	if o.dropped <= tailSize {
		return string(o.head) + o.tail.String()
	}
	head, tail := secrets.SafeHead(string(o.head)), secrets.SafeTail(o.tail.String())
	return fmt.Sprintf("%s\n[%d bytes left out]\n%s", head, o.dropped+len(o.head)-len(head)-len(tail), tail)
}
