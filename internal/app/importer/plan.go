// Package importer moves the MCP servers of editors behind the gateway, and back.
package importer

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/app/config"
	"github.com/toolgate/toolgate/internal/app/configedit"
	"github.com/toolgate/toolgate/internal/app/editors"
	"github.com/toolgate/toolgate/internal/app/server"
	"github.com/toolgate/toolgate/internal/datadir"
	"github.com/toolgate/toolgate/internal/files"
	"github.com/toolgate/toolgate/tools"
)

// Options say which gateway the servers move to.
type Options struct {
	// Config is the absolute path of its configuration.
	Config string
	Data   datadir.Dir
	// Flags follow "mcp --server NAME" in what an editor runs.
	Flags []string
	// OpenBrowser, if set, lets Apply log in to the servers that want it. Without it they stay direct.
	OpenBrowser func(address string)
}

// Plan is what an import would do.
type Plan struct {
	Options
	// program is the toolgate that editors run.
	program string
	browser sync.Mutex

	servers map[string]tools.MCPServer // those of the configuration, and the new ones
	added   []*newServer
	Changes []*Change
	// Mended are the servers of an earlier import whose settings are brought up to date.
	Mended []string
}

// The outcomes of an entry.
const (
	outcomeFronted   = "fronted"
	outcomeMoved     = "moved" // it named a toolgate that is gone
	outcomeUnchanged = "unchanged"
	outcomeDirect    = "direct"
)

// Change is what happens to one entry of an editor's file.
type Change struct {
	File    string   `json:"file"`
	Project string   `json:"project,omitzero"`
	Name    string   `json:"name"`
	Outcome string   `json:"outcome"`
	Reason  string   `json:"reason,omitzero"`
	Server  string   `json:"server,omitzero"`
	Command []string `json:"command,omitzero"`
	Notes   []string `json:"notes,omitzero"`
	Backup  string   `json:"backup,omitzero"`

	place, text string // of the entry, as it was read
	// variables are those that the editor is to pass to the bridge.
	variables map[string]string
}

func (c *Change) edits() bool { return c.Outcome == outcomeFronted || c.Outcome == outcomeMoved }

func (c *Change) leaveDirect(reason string) {
	c.Outcome, c.Reason, c.Server, c.Command, c.Notes = outcomeDirect, reason, "", nil, nil
}

// NewPlan returns a plan with no changes yet.
func NewPlan(options Options) (*Plan, error) {
	p, path := &Plan{Options: options, servers: map[string]tools.MCPServer{}}, options.Config
	file, err := config.LoadAvailable(path)
	if errors.Is(err, fs.ErrNotExist) {
		file, err = config.Parse(path, nil)
	}
	if err != nil {
		return nil, err
	}
	if len(file.Gateway.Tokens) > 0 {
		return nil, fmt.Errorf(`%s has tokens, so each editor must be given one: `+
			`point its entries at "toolgate mcp --server NAME" yourself, with TOOLGATE_TOKEN in their env`, path)
	}
	maps.Copy(p.servers, file.MCPServers)
	for _, omitted := range file.Omitted {
		if omitted.Section == "mcp_servers" {
			p.servers[omitted.Name] = tools.MCPServer{} // Its name is taken.
		}
	}
	p.program, err = lastingProgram()
	return p, err
}

// lastingProgram is this program's absolute path. It prefers the link on PATH, which outlasts an upgrade.
func lastingProgram() (string, error) {
	self, err := os.Executable()
	found, missing := exec.LookPath("toolgate")
	if missing == nil && filepath.IsAbs(found) && editors.SameFile(found, self) {
		return found, nil
	}
	if strings.Contains(self, "/go-build") {
		return "", errors.New(`editors need a toolgate that stays: install it with "go install ./cmd/toolgate", ` +
			`and run that`)
	}
	return self, err
}

// Read adds the entries of an editor's file. If the user named the file, it must have some.
func (p *Plan) Read(path string, named bool) error {
	if slices.ContainsFunc(p.Changes, func(c *Change) bool { return editors.SameFile(c.File, path) }) {
		return nil
	}
	file, err := editors.Read(path)
	if err != nil {
		return err
	}
	if len(file.Entries) == 0 && named {
		return fmt.Errorf(`%s lists no server under "mcpServers", "servers" or another editor's name for them`, path)
	}
	for _, e := range file.Entries {
		c := &Change{File: path, Project: e.Project, Name: e.Name, place: e.Place, text: e.Text()}
		p.Changes = append(p.Changes, c)
		p.decide(c, e)
	}
	return nil
}

func (p *Plan) decide(c *Change, e *editors.Entry) {
	if program, args := e.Command(); isBridge(program, args) {
		c.Outcome, c.Server = outcomeUnchanged, bridged(e)
		if filepath.IsAbs(program) && !files.Exists(program) {
			c.Outcome, c.Command = outcomeMoved, append([]string{p.program}, args...)
		}
		return
	}
	launch, err := e.Launch()
	if err == nil && p.isGateway(launch.Server.URL) {
		err = errors.New("it is the gateway itself")
	}
	if err != nil {
		c.leaveDirect(err.Error())
		return
	}
	c.Outcome, c.Server = outcomeFronted, p.nameFor(e, launch)
	c.Command = append([]string{p.program, "mcp", "--server", c.Server}, p.Flags...)
	c.variables = launch.Passed
	if len(launch.Passed) > 0 {
		names := slices.Sorted(maps.Keys(launch.Passed))
		c.Command = append(c.Command, "--env", strings.Join(names, ","))
		c.Notes = append(c.Notes,
			"It gets "+strings.Join(names, ", ")+" from the editor, each time that the editor starts it.")
	}
	if len(launch.Variables) > 0 {
		names := slices.Sorted(maps.Keys(launch.Variables))
		note := "It keeps today's value of " + strings.Join(names, ", ")
		if len(launch.Passed) > 0 {
			note += ", for when the editor gives none"
		}
		c.Notes = append(c.Notes, note+".")
	}
	if len(launch.Defaulted) > 0 {
		c.Notes = append(c.Notes,
			"It keeps the default of "+strings.Join(launch.Defaulted, ", ")+", for want of a value here.")
	}
	if note := WithheldNote(launch.Server); note != "" {
		c.Notes = append(c.Notes, note)
	}
}

func isBridge(program string, args []string) bool {
	self, _ := os.Executable()
	ours := strings.HasPrefix(filepath.Base(program), "toolgate") || editors.SameFile(program, self)
	return ours && slices.Contains(args, "mcp")
}

// bridged returns the server that an entry reaches through toolgate, if any.
func bridged(e *editors.Entry) string {
	_, args := e.Command()
	if at := slices.Index(args, "--server"); at > 0 && at+1 < len(args) && args[0] == "mcp" {
		return args[at+1]
	}
	return ""
}

func (p *Plan) isGateway(link string) bool {
	u, err := url.Parse(link)
	if err != nil || u.Host == "" {
		return false
	}
	running, _ := p.Data.Server()
	host := strings.Replace(u.Host, "localhost:", "127.0.0.1:", 1)
	return host == server.DefaultHTTP || running.URL == u.Scheme+"://"+host
}

var notInName = regexp.MustCompile(`^\W+|[^\w.-]+`)

// nameFor finds the server's name in the configuration. Entries that agree share one, and those that differ never do.
func (p *Plan) nameFor(e *editors.Entry, launch editors.Launch) string {
	stem := strings.Trim(notInName.ReplaceAllString(e.Name, "-"), "-")
	stem = cmp.Or(stem[:min(len(stem), 48)], "server")
	for n := 0; ; n++ {
		name := stem
		if n > 0 {
			name += "-" + string(e.Editor)
		}
		if n > 1 {
			name += fmt.Sprint("-", n)
		}
		if known, ok := p.servers[name]; ok && sameServer(known, launch.Server) {
			return name
		}
		// Its secrets get a folder of that name, and macOS ignores case.
		if !hasKeyInAnyCase(p.servers, name) {
			p.servers[name], p.added = launch.Server, append(p.added, describeServer(name, launch))
			return name
		}
	}
}

func hasKeyInAnyCase[V any](m map[string]V, key string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(m)), func(k string) bool { return strings.EqualFold(k, key) })
}

// HasDirectServers reports whether an editor's file lists a server that does not go through toolgate.
func HasDirectServers(path string) bool {
	file, err := editors.Read(path)
	return err == nil && slices.ContainsFunc(file.Entries, func(e *editors.Entry) bool { return bridged(e) == "" })
}

// sameServer ignores the PATH that an import adds.
func sameServer(known, wanted tools.MCPServer) bool {
	env := maps.Clone(known.Env)
	if _, own := wanted.Env["PATH"]; !own {
		delete(env, "PATH")
	}
	return known.Command == wanted.Command && known.Dir == wanted.Dir && known.URL == wanted.URL &&
		slices.Equal(known.Args, wanted.Args) && maps.Equal(env, wanted.Env) &&
		maps.Equal(known.Headers, wanted.Headers) &&
		maps.Equal(known.FromEditor, wanted.FromEditor)
}

// Additions returns the settings that the new servers add to the configuration.
func (p *Plan) Additions() string {
	var lines []string
	for _, s := range p.added {
		lines = append(lines, s.lines...)
	}
	if lines == nil {
		return ""
	}
	return "mcp_servers:\n" + configedit.Indent(lines, "  ")
}
