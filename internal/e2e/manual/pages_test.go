// Package manual_test follows the manual's pages, with the real binary.
package manual_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/internal/checkout"
	"github.com/toolgate/toolgate/internal/e2e"
)

func TestTheTutorial(t *testing.T) {
	t.Parallel()
	r := newReader(t)
	r.follow("docs/tutorial.md")
	e2e.Equal(t, string(e2e.Must(os.ReadFile(filepath.Join(r.home, "paid.txt")))(t)), "o_1\no_2\no_3\n")
}

func TestTheReadmesWayInForAnAPI(t *testing.T) {
	t.Parallel()
	r := newReader(t, "SHOP_KEY=the-shops-key")
	r.follow("README.md")
	e2e.Equal(t, r.up.Effects("refunds", 1)[0].Header.Get("Authorization"), "Bearer the-shops-key")
}

func TestTheRecipes(t *testing.T) {
	t.Parallel()
	r := newReader(t, "PAY_KEY=the-providers-key", "ANA_TOKEN=token-of-ana", "BEN_TOKEN=token-of-ben")
	r.env = append(r.env, "CHAT_WEBHOOK="+r.up.URL+"/chat")
	r.up.On("refunds", e2e.Drop, e2e.OK)
	r.follow("docs/recipes.md")

	refunds := r.up.Effects("refunds", 3) // The keyed one is sent twice, and the approved one once.
	e2e.Contains(t, refunds[0].Header.Get("Idempotency-Key"), "c_")
	e2e.Equal(t, refunds[1].Header.Get("Idempotency-Key"), refunds[0].Header.Get("Idempotency-Key"))
	r.up.Effects("payments", 1)
	invite := r.up.Effects("invites", 2)[1]
	e2e.Equal(t, invite.Header.Get("Authorization"), "Bearer token-of-ben")
	e2e.Equal(t, invite.Header.Get("X-On-Behalf-Of"), "ben")
}

func TestTheReferencePagesCommands(t *testing.T) {
	t.Parallel()
	r := newReader(t)
	e2e.Check(t, os.Symlink(filepath.Join(checkout.Root(), "examples"), filepath.Join(r.home, "examples")))
	r.serve(`tools: {refund: {http: {url: "` + r.up.URL + `/refunds"}}}`)
	r.enter(`toolgate call refund '{"note": "private"}' --user u_7`, "")
	for _, page := range []string{"docs/access.md", "docs/privacy.md", "docs/upstreams.md"} {
		for command := range strings.Lines(codeOf(t, page, "sh")) {
			r.enter(command, "")
		}
	}
	ledger, _ := r.shell("toolgate ledger export")
	e2e.Contains(t, ledger, "night-shift", "u_7")
	e2e.Lacks(t, ledger, "private")
}

func TestTheReadmesFirstCommands(t *testing.T) {
	t.Parallel()
	e2e.Program(t, "make")
	demo, tests, _ := strings.Cut(e2e.SamplesIn(t, "README.md", "sh")[0], "\n")
	r := newReader(t, "HOME="+os.Getenv("HOME"))                             // which has Go's caches
	r.enter("cd "+checkout.Root()+" && go run ./cmd/toolgate --version", "") // however long it takes to compile
	tour := r.background("cd " + checkout.Root() + " && " + demo)
	e2e.Eventually(t, "the demo's tour", func() bool { return strings.Contains(tour(), "\ncurl ") })

	// These are the tests that are running, so make only says what it would do.
	r.enter("cd "+checkout.Root()+" && MAKEFLAGS=n "+tests, "… go test ./...")
}

func TestTheAgentLoopsRequests(t *testing.T) {
	t.Parallel()
	e2e.Program(t, "curl")
	r := newReader(t)
	r.serve(`tools: {refund: {http: {url: "https://shop.example.com/refunds"}}}`)
	r.replay(r.local(codeOf(t, "docs/agent-loops.md", "console")))
	r.up.Effects("refunds", 1)
}

// goProgram holds the samples of api.md and functions.md, and what they take for granted.
const goProgram = `package main

import ("context"; "fmt"; "github.com/toolgate/toolgate/client")

type order struct {
	ID     string "json:\"order_id\""
	Amount int
}

func pay(context.Context, order) (string, error) { return "paid", nil }

func main() {
	ctx, token := context.Background(), %q
	%s
	fmt.Println(call.GetStatus(), err)
	c, _ = client.New(%q, token)
	%s
	fmt.Println(receipt, err)
}`

func TestTheGoSamples(t *testing.T) {
	t.Parallel()
	// Both samples name their tool refund, so each has a gateway of its own.
	hosting, empty := e2e.Start(t, `tools: {refund: {http: {url: "<up>/refunds"}}}`), e2e.Start(t, "")
	call := strings.ReplaceAll(codeOf(t, "docs/api.md", "go"), "http://127.0.0.1:7420", hosting.URL)
	source := fmt.Sprintf(goProgram, e2e.AgentToken, call, empty.URL, codeOf(t, "docs/functions.md", "go"))
	run := exec.Command("go", "run", hosting.Write("main.go", source))
	run.Dir = checkout.Root()
	output, _ := run.CombinedOutput()
	e2e.Equal(t, string(output), "STATUS_SUCCEEDED <nil>\npaid <nil>\n")
}

func TestOtherOutputIsNoticed(t *testing.T) {
	for output, want := range map[string]bool{
		"c_1 failed\nnote\n1\n": true, "c_1 failed\n11\n": false, "1\nc_1 failed\n": false, "c_1 done\n1\n": false,
	} {
		e2e.Equal(t, shows(output, "c_… failed\n1\n"), want)
	}
}
