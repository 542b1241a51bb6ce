package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/bench/load"
	"github.com/toolgate/toolgate/bench/report"
	"github.com/toolgate/toolgate/bench/rig"
)

const filesServer = "test/mcp/node_modules/.bin/mcp-server-filesystem"

// filesConfig is as an import writes it, but that a large text is shown whole, as it is over a direct connection.
const filesConfig = `mcp_servers:
  files:
    command: %q
    args: [%q]
    trust_hints: true
    defaults: {repeat_window: 0s}
    tools: {create_directory: {effect: write}, read_text_file: {max_result: 16MB}}
`

// bridgeCase is one kind of call. Its file is new each time, and the server's result holds that file twice.
type bridgeCase struct {
	name, tool, extension string
	// line is repeated to fill the file. A case with none makes a folder.
	line        string
	size, calls int
}

var bridgeCases = []bridgeCase{
	{"a small read", "read_text_file", ".txt", "a short note\n", 100, 500},
	{"a small write", "create_directory", "", "", 0, 500},
	{"a picture, 5 MB", "read_media_file", ".png", "\x89PNG and so on", 5 << 20 / 2 * 3 / 4, 30},
	{"a text, 5 MB", "read_text_file", ".txt", `log.Printf("order %d was refunded in full", order.ID) // see the ledger` + "\n", 2_450_000, 30},
}

func (b *bench) bridgeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "bridge", Short: "Measure what toolgate mcp adds to a direct stdio connection", Args: cobra.NoArgs,
	}
	cmd.RunE = b.inLab(func(ctx context.Context, _ []string) error {
		server, err := filepath.Abs(filesServer)
		if err != nil {
			return err
		}
		recipe := func(ctx context.Context, s *rig.System) error {
			return rig.Toolgate{Config: fmt.Sprintf(filesConfig, server, s.Dir)}.Lay(ctx, s)
		}
		return b.With(ctx, recipe, func(s *rig.System) error { return b.compareBridge(ctx, s, server) })
	})
	return cmd
}

func (b *bench) compareBridge(ctx context.Context, s *rig.System, server string) error {
	direct, err := openPipe(s.Program(ctx, []string{server, s.Dir}, nil))
	if err != nil {
		return err
	}
	defer direct.close()
	argv := []string{s.Binary, "mcp", "--server", "files", "--data", string(s.Data())}
	bridged, err := openPipe(s.Program(ctx, argv, []string{"TOOLGATE_TOKEN=" + load.AgentToken}))
	if err != nil {
		return err
	}
	defer bridged.close()

	table := report.Table{{"Call", "Direct p50", "Bridged p50", "Added", "Ratio"}}
	for _, c := range bridgeCases {
		p50, err := c.measure(s.Dir, [2]*pipe{direct, bridged})
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		table.Add(c.name, report.Millis(p50[0]), report.Millis(p50[1]), report.Millis(p50[1]-p50[0]),
			report.Ratio(p50[1].Seconds()/p50[0].Seconds()))
	}
	return b.publish("bridge", table)
}

// measure makes each call over both connections in turn, and returns their medians.
func (c bridgeCase) measure(dir string, pipes [2]*pipe) (p50 [2]time.Duration, _ error) {
	var times [2][]time.Duration
	for n := range c.calls {
		for i, p := range pipes {
			path := filepath.Join(dir, fmt.Sprintf("%d-%d%s", n, i, c.extension))
			if c.line != "" {
				content := append(bytes.Repeat([]byte(c.line), c.size/len(c.line)), strconv.Itoa(n)...)
				if err := os.WriteFile(path, content, 0o600); err != nil {
					return p50, err
				}
			}
			// Each call has its own run, so that none meets a run's limits.
			params := fmt.Sprintf(`{"name":%q,"arguments":{"path":%q},"_meta":{"toolgate/run":"r%d"}}`, c.tool, path, p.lastID)
			took, err := p.request("tools/call", params, 2*c.size)
			if err := errors.Join(err, os.Remove(path)); err != nil {
				return p50, err
			}
			times[i] = append(times[i], took)
		}
	}
	return [2]time.Duration{report.Median(times[0]), report.Median(times[1])}, nil
}

// pipe is a stdio client that reads each response as a line and no further, so that it adds little to either side.
type pipe struct {
	cmd    *exec.Cmd
	in     io.WriteCloser
	out    *bufio.Reader
	lastID int
}

func openPipe(cmd *exec.Cmd) (*pipe, error) {
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return nil, err
	}
	p := &pipe{cmd: cmd, in: in, out: bufio.NewReaderSize(out, 32<<20)}
	const hello = `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`
	_, err := p.request("initialize", hello, 0)
	if err == nil {
		_, err = fmt.Fprintln(in, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	}
	if err != nil {
		p.close()
	}
	return p, err
}

func (p *pipe) close() {
	_ = p.in.Close()
	_ = p.cmd.Wait() // the measurement is over, however it ends
}

// request times one request, which must succeed with at least so many bytes.
func (p *pipe) request(method, params string, size int) (time.Duration, error) {
	p.lastID++
	began := time.Now()
	_, err := fmt.Fprintf(p.in, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", p.lastID, method, params)
	for err == nil {
		var line []byte
		line, err = p.out.ReadSlice('\n')
		took := time.Since(began)
		if err != nil || bytes.Contains(line[:min(len(line), 40)], []byte(`"method"`)) {
			continue
		}
		if len(line) < size || bytes.Contains(line, []byte(`"isError":true`)) || !bytes.Contains(line, []byte(`"result"`)) {
			return 0, fmt.Errorf("got %.300s", line)
		}
		return took, nil
	}
	return 0, err
}
