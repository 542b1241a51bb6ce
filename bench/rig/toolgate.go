package rig

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/toolgate/toolgate/bench/load"
	"github.com/toolgate/toolgate/internal/datadir"
)

// OperatorToken is the token of toolgate's operator.
const OperatorToken = "bench-secret-of-the-operator"

// NoisyToken is a second agent's.
const NoisyToken = "bench-secret-of-the-noisy-agent"

const preamble = `tokens:
  - {name: noisy, role: agent, token: ` + NoisyToken + `}
  - {name: agent, role: agent, token: ` + load.AgentToken + `}
  - {name: operator, role: operator, token: ` + OperatorToken + `}
x-refund: &refund
  description: Refund an order.
  timeout: <timeout>s
  input_schema:
    type: object
    required: [order_id, amount]
    additionalProperties: false
    properties:
      order_id: {type: string, maxLength: 64}
      amount: {type: integer, minimum: 1}
      note: {type: string}
  http: {url: "<up>/refund", method: POST}
`

// OneTool is the usual configuration. Lines for more tools, or for other sections, may follow it.
const OneTool = "tools:\n  refund: *refund\n"

// Toolgate is the real binary, with every setting but those in Config at its default.
type Toolgate struct {
	// Config follows the tokens and the anchor of a write tool, *refund. In it <up> and <grpc> stand for the upstream.
	Config   string
	Postgres bool
}

// Lay is toolgate's Recipe.
func (t Toolgate) Lay(ctx context.Context, s *System) error {
	addresses, err := freeAddresses(3)
	if err != nil {
		return err
	}
	if err := s.connectTransports(addresses[0], addresses[1]); err != nil {
		return err
	}
	s.Profiles = "http://" + addresses[2] + "/debug/pprof/"
	argv := []string{
		s.Binary, "serve", "--config", s.ConfigFile(), "--data", string(s.Data()),
		"--http", addresses[0], "--grpc", addresses[1], "--pprof", addresses[2],
	}
	if t.Postgres {
		s.DatabaseURL, err = s.giveDatabase(ctx)
		if err != nil {
			return err
		}
		argv = append(argv, "--store", s.DatabaseURL)
	}
	s.processes = append(s.processes, &process{argv: argv, ready: s.answers(s.URL + "/readyz")})
	return s.Configure(t.Config)
}

// Configure writes toolgate's configuration, for its next start.
func (s *System) Configure(config string) error {
	fill := strings.NewReplacer("<up>", s.Upstream.URL,
		"<grpc>", s.Upstream.GRPC, "<timeout>", strconv.Itoa(s.TimeoutSeconds))
	return os.WriteFile(s.ConfigFile(), []byte(fill.Replace(preamble+config)), 0o600)
}

// ConfigFile is the path of toolgate's configuration.
func (s *System) ConfigFile() string { return filepath.Join(s.Dir, "toolgate.yaml") }

// Data is toolgate's data folder.
func (s *System) Data() datadir.Dir { return datadir.Dir(filepath.Join(s.Dir, "data")) }

// Command prepares a toolgate command that reaches the system as its operator.
func (s *System) Command(ctx context.Context, args ...string) *exec.Cmd {
	env := []string{"TOOLGATE_URL=" + s.URL, "TOOLGATE_TOKEN=" + OperatorToken}
	return s.Program(ctx, append([]string{s.Binary}, args...), env)
}

// AgentEnv has the variables with which a program reaches the system as its agent.
func (s *System) AgentEnv() []string {
	return []string{"TOOLGATE_URL=" + s.URL, "TOOLGATE_TOKEN=" + load.AgentToken}
}

// FetchJSON reads the reply at one of toolgate's paths into a value.
func (s *System) FetchJSON(ctx context.Context, method, path string, into any) error {
	var reply bytes.Buffer
	if err := s.Fetch(ctx, method, s.URL+path, &reply); err != nil {
		return err
	}
	return json.Unmarshal(reply.Bytes(), into)
}

// SignIn has the system's client hold a session of the console.
func (s *System) SignIn(ctx context.Context) (err error) {
	var link struct {
		Path string `json:"path"`
	}
	if err := s.FetchJSON(ctx, http.MethodPost, "/v1/console-links", &link); err != nil {
		return err
	}
	if s.Client.Jar, err = cookiejar.New(nil); err != nil {
		return err
	}
	response, err := s.Client.PostForm(s.URL+"/console/sign-in", url.Values{"link": {link.Path}})
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// VerifyLedger requires toolgate's ledger to be intact, and returns the number of its entries.
func (s *System) VerifyLedger(ctx context.Context) (int, error) {
	var ledger struct {
		Intact  bool   `json:"intact"`
		Entries int    `json:"entries"`
		Fault   string `json:"fault"`
	}
	err := s.FetchJSON(ctx, http.MethodPost, "/v1/ledger:verify", &ledger)
	if err == nil && !ledger.Intact {
		err = fmt.Errorf("the ledger does not verify: %s", ledger.Fault)
	}
	return ledger.Entries, err
}
