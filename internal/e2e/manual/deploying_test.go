package manual_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/internal/checkout"
	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/internal/pgtest"
)

var (
	sampleDatabase = regexp.MustCompile(`postgres://[^']+`)
	absolutePath   = regexp.MustCompile(`([ =])/`)
)

const oneRefund = `tools: {refund: {http: {url: "https://shop.example.com/refunds"}}}`

// deployingScript returns the block of docs/deploying.md at a position.
func deployingScript(t *testing.T, position int) string {
	return e2e.SamplesIn(t, "docs/deploying.md", "sh")[position]
}

func TestServingOnPostgreSQL(t *testing.T) {
	t.Parallel()
	r := newReader(t)
	r.save("toolgate.yaml", oneRefund)
	r.save("database-password", os.Getenv("PGPASSWORD"))
	r.background(sampleDatabase.ReplaceAllLiteralString(deployingScript(t, 0), pgtest.Database(t)))
	r.enter("toolgate call refund {} --key k # a moment later", succeeded)
	r.enter("test ! -e data/toolgate.db", "")
}

func TestMovingFromBbolt(t *testing.T) {
	t.Parallel()
	script := sampleDatabase.ReplaceAllLiteralString(deployingScript(t, 1), pgtest.Database(t))
	r := newReader(t)
	r.serve(oneRefund)
	r.enter("toolgate call refund {} --key k && toolgate stop", succeeded)
	r.background(script)
	r.enter("toolgate call refund {} --key k # a moment later", "c_… succeeded, side effect done, replayed")
	r.enter("toolgate ledger verify", "")
	r.up.Effects("refunds", 1)
}

// onMachine gives the reader the deploy folder, and a PATH of only harmless programs and these scripts.
func (r *reader) onMachine(standIns map[string]string) {
	bin := filepath.Join(r.home, "bin")
	e2e.Check(r.t, os.Mkdir(bin, 0o700))
	e2e.Check(r.t, os.Symlink(filepath.Join(checkout.Root(), "deploy"), filepath.Join(r.home, "deploy")))
	for _, program := range []string{e2e.Binary(r.t), "cat", "env", "install", "openssl", "sed"} {
		e2e.Check(r.t, os.Symlink(e2e.Program(r.t, program), filepath.Join(bin, filepath.Base(program))))
	}
	for name, script := range standIns {
		r.save("bin/"+name, "#!/bin/sh -e\n"+script)
		e2e.Check(r.t, os.Chmod(filepath.Join(bin, name), 0o700))
	}
	r.env = append(r.env, "PATH="+bin)
}

// The stand-in for Docker requires what the Compose file requires, and runs one gateway with its configuration.
func TestTheComposeCommands(t *testing.T) {
	t.Parallel()
	r := newReader(t)
	r.onMachine(map[string]string{"docker": `
		[ "$*" = "compose -f $3 up --build" ]
		compose=$(cat "$3")
		for name in $(echo "$compose" | sed -n 's/.*${\([A-Z_]*\):?.*/\1/p'); do eval ": \${$name:?}"; done
		echo "$OPERATOR_TOKEN" > token
		exec toolgate serve --config deploy/toolgate.yaml`})
	r.background(deployingScript(t, 2))
	r.enter("TOOLGATE_TOKEN=$(cat token) toolgate tokens list # a moment later", "…operator…")
}

// The machine's root is a folder here. The stand-in for systemd runs the installed unit's command in its environment.
func TestTheSystemdCommands(t *testing.T) {
	t.Parallel()
	r := newReader(t)
	root := filepath.Join(r.home, "root")
	for _, folder := range []string{"usr/local/bin", "etc/systemd/system"} {
		e2e.Check(t, os.MkdirAll(filepath.Join(root, folder), 0o700))
	}
	r.save("toolgate.yaml", oneRefund)
	r.onMachine(map[string]string{"useradd": `echo "User=$4" > users`, "systemctl": `
		[ "$*" = "enable --now $3" ]
		setting() { sed -n "s|\([ =]\)/|\1$PWD/root/|g; s|^$1=||p" "root/etc/systemd/system/$2.service"; }
		[ "User=$(setting User "$3")" = "$(cat users)" ]
		exec env $(setting Environment "$3") $(setting ExecStart "$3")`})
	script := absolutePath.ReplaceAllString(deployingScript(t, 3), "${1}"+root+"/")
	r.background(strings.ReplaceAll(script, "-g toolgate", "-g "+strconv.Itoa(os.Getgid())))
	r.enter("TOOLGATE_DATA=root/var/lib/toolgate toolgate call refund {} # a moment later", succeeded)
}
