// Package demo runs the real gateway and store in front of a sample shop, and prints a tour of them.
package demo

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"text/template"

	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/internal/app/server"
	"github.com/toolgate/toolgate/internal/datadir"
)

var (
	//go:embed toolgate.yaml
	configTemplate string
	//go:embed tour.txt
	tourTemplate string
)

// facts fill the templates.
type facts struct {
	datadir.Server
	Data                datadir.Dir
	Shop, Office, Token string
}

// Call returns a curl command that calls a tool.
func (f *facts) Call(key, tool, arguments string) string {
	command := fmt.Sprintf("curl -s %s/v1/calls -H 'Authorization: Bearer %s'", f.URL, f.Token)
	if key != "" {
		command += fmt.Sprintf(" -H 'Idempotency-Key: %s'", key)
	}
	return command + fmt.Sprintf(` -d '{"tool":%q,"arguments":%s}'`, tool, arguments)
}

// CallInRun is Call for one conversation.
func (f *facts) CallInRun(run, key, tool, arguments string) string {
	return f.Call(key, tool, arguments) + fmt.Sprintf(" -H 'Toolgate-Run: %s'", run)
}

// Program is this program, which may not be on the PATH.
func (f *facts) Program() (string, error) { return os.Executable() }

func (f *facts) fill(w io.Writer, text string) error {
	return template.Must(template.New("").Parse(text)).Execute(w, f)
}

// Run serves until ctx ends, with a configuration and a data folder of its own, which it then removes.
func Run(ctx context.Context, options server.Options, tour io.Writer) error {
	folder, err := os.MkdirTemp("", "toolgate-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	shop, err := openShop()
	if err != nil {
		return err
	}
	defer shop.close()

	f := &facts{Data: datadir.Dir(folder), Shop: shop.apiAddress, Office: shop.officeAddress}
	options.Data, options.Config, options.Store = f.Data, f.Data.File("toolgate.yaml"), ""
	if err := f.prepare(options.Config); err != nil {
		return err
	}
	options.Ready = func(at datadir.Server) {
		f.Server = at
		if err := f.fill(tour, tourTemplate); err != nil {
			slog.Error("printing the tour", "error", err)
		}
	}
	return server.Run(ctx, options)
}

func (f *facts) prepare(configPath string) (err error) {
	if f.Token, err = f.Data.EnsureToken(string(auth.Agent)); err != nil {
		return err
	}
	var config strings.Builder
	if err := f.fill(&config, configTemplate); err != nil {
		return err
	}
	return os.WriteFile(configPath, []byte(config.String()), 0o600)
}
