package abuse

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/toolgate/toolgate/bench/rig"
	"github.com/toolgate/toolgate/client"
)

// The abuser and its upstreams stand for other machines, so they have a process of their own. It exchanges JSON with
// its parent: it tells its tools, is told the addresses, says when it is ready, and then begins each list of abuses
// that it is told. At the end of its input it stops, and tells its Count.

// Command is the argument with which this program must run Main.
const Command = "abuse"

type addresses struct{ HTTP, GRPC string }

// Count is how many requests the abuser began, and how many of those were answered or refused.
type Count struct{ Begun, Ended int }

// Abuser is the parent's end of that process.
type Abuser struct {
	// Tools are lines for the tools of the gateway's configuration.
	Tools string

	process *exec.Cmd
	input   io.WriteCloser
	told    *json.Decoder
}

// Start starts an abuser. The caller must Close it.
func Start(ctx context.Context) (*Abuser, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	a := &Abuser{process: exec.CommandContext(ctx, self, Command)}
	a.process.Stderr = os.Stderr
	input, inputErr := a.process.StdinPipe()
	output, err := a.process.StdoutPipe()
	if err := errors.Join(inputErr, err); err != nil {
		return nil, err
	}
	if err := a.process.Start(); err != nil {
		return nil, err
	}
	a.input, a.told = input, json.NewDecoder(output)
	if err := a.hear(&a.Tools); err != nil {
		a.Close()
		return nil, err
	}
	return a, nil
}

// Aim returns once the abuser is ready to abuse a gateway.
func (a *Abuser) Aim(s *rig.System) error {
	if err := a.tell(addresses{HTTP: strings.TrimPrefix(s.URL, "http://"), GRPC: s.Conn.Target()}); err != nil {
		return err
	}
	return a.hear(new(bool))
}

// Begin adds some abuses to those under way.
func (a *Abuser) Begin(names []string) error { return a.tell(names) }

// Stop ends all the abuses. An error means that one of them did not get to do what it is named for.
func (a *Abuser) Stop() (count Count, err error) {
	if err := a.input.Close(); err != nil {
		return count, err
	}
	err = a.hear(&count)
	return count, err
}

// Close ends the process.
func (a *Abuser) Close() {
	_ = a.process.Process.Kill() // it may have ended already
	_ = a.process.Wait()
}

func (a *Abuser) tell(message any) error { return json.NewEncoder(a.input).Encode(message) }

func (a *Abuser) hear(message any) error {
	if err := a.told.Decode(message); err != nil {
		return fmt.Errorf("the abuser has failed: %w", err)
	}
	return nil
}

// Main is the abuser's process.
func Main(ctx context.Context, input io.Reader, output io.Writer) error {
	told, parent := json.NewDecoder(input), json.NewEncoder(output)
	upstreams, err := startUpstreams()
	if err != nil {
		return err
	}
	defer upstreams.close()
	var gateway addresses
	if err := errors.Join(parent.Encode(upstreams.tools()), told.Decode(&gateway)); err != nil {
		return err
	}
	conn, err := grpc.NewClient(gateway.GRPC, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		return err
	}
	defer conn.Close()
	t := &target{httpAddress: gateway.HTTP, client: client.NewGRPC(conn, rig.NoisyToken)}
	if err := t.prepare(ctx); err != nil {
		return err
	}
	if err := errors.Join(parent.Encode(true), t.sufferAsTold(ctx, told)); err != nil {
		return err
	}
	return parent.Encode(Count{Begun: int(t.begun.Load()), Ended: int(t.ended.Load())})
}

func (t *target) sufferAsTold(ctx context.Context, told *json.Decoder) error {
	ctx, stop := context.WithCancel(ctx)
	var abuses errgroup.Group
	var names []string
	for told.Decode(&names) == nil {
		for _, a := range all {
			if slices.Contains(names, a.name) {
				abuses.Go(func() error { return t.suffer(ctx, a) })
			}
		}
	}
	stop()
	return abuses.Wait()
}
