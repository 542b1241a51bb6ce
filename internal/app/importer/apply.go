package importer

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/internal/app/config"
	"github.com/toolgate/toolgate/internal/app/configedit"
	"github.com/toolgate/toolgate/internal/app/doctor"
	"github.com/toolgate/toolgate/internal/app/editors"
	"github.com/toolgate/toolgate/internal/files"
	"github.com/toolgate/toolgate/tools/mcptool"
	"github.com/toolgate/toolgate/tools/mcptool/login"
)

// Apply carries the plan out, and calls reload once the configuration has changed. The caller holds Lock.
// The editors' files change last, so that no entry ever points at a server that the gateway lacks.
func (p *Plan) Apply(ctx context.Context, reload func(server string)) error {
	p.probe(ctx)
	err := ctx.Err()
	if err == nil {
		err = p.writeConfig()
	}
	if err != nil {
		p.abandon(func(*Change) bool { return true }, "nothing was changed")
		p.Mended = nil
		return err
	}
	if len(p.added) > 0 {
		reload(p.added[0].name)
	} else if len(p.Mended) > 0 {
		reload(p.Mended[0])
	}
	for path := range p.editedFiles() {
		if failed := p.rewrite(path); failed != nil {
			p.abandon(func(c *Change) bool { return c.File == path }, "its file could not be written")
			err = errors.Join(err, failed)
		}
	}
	return err
}

func (p *Plan) abandon(which func(*Change) bool, reason string) {
	for _, c := range p.Changes {
		if c.edits() && which(c) {
			c.leaveDirect(reason)
		}
	}
}

func (p *Plan) editedFiles() map[string]bool {
	paths := map[string]bool{}
	for _, c := range p.Changes {
		if c.edits() {
			paths[c.File] = true
		}
	}
	return paths
}

// probe starts the new servers side by side, and drops those that fail.
func (p *Plan) probe(ctx context.Context) {
	faults := make([]string, len(p.added))
	var probing errgroup.Group
	probing.SetLimit(8)
	for i, s := range p.added {
		probing.Go(func() error {
			faults[i] = p.probeServer(ctx, s)
			return nil
		})
	}
	_ = probing.Wait() // the faults are kept by server
	var working []*newServer
	for i, s := range p.added {
		if faults[i] == "" {
			working = append(working, s)
			p.note(s.name, doctor.IdentityNote(s.hints))
		} else {
			p.abandon(func(c *Change) bool { return c.Server == s.name }, faults[i])
		}
	}
	p.added = working
}

func (p *Plan) note(server, note string) {
	for _, c := range p.Changes {
		if c.Server == server && note != "" {
			c.Notes = append(c.Notes, note)
		}
	}
}

// logIn opens one browser page at a time, so that a person can tell which server each is for.
func (p *Plan) logIn(ctx context.Context, options mcptool.Options) error {
	p.browser.Lock()
	defer p.browser.Unlock()
	account, err := login.Open(options.Logins, options.Name, options.Config, options.Secrets)
	if err != nil {
		return err
	}
	return account.Login(ctx, p.OpenBrowser)
}

// probeServer returns why the server can't be fronted, or nothing.
func (p *Plan) probeServer(ctx context.Context, s *newServer) string {
	secrets := new(redact.Secrets)
	for file, value := range s.private {
		if !strings.HasSuffix(file, config.PlainSuffix) {
			secrets.Add(config.SecretParts(value)...)
		}
	}
	for name, value := range s.Variables {
		if !config.IsPlainVariable(name, value) {
			secrets.Add(value)
		}
	}
	options := mcptool.Options{
		Name: s.name, Config: s.Server, Dir: filepath.Dir(p.Config), Secrets: secrets, Logins: p.Data.Logins(),
	}
	report, err := mcptool.Probe(ctx, options)
	if report.WantsLogin && p.OpenBrowser != nil {
		if err := p.logIn(ctx, options); err != nil {
			return "its login failed: " + err.Error()
		}
		report, err = mcptool.Probe(ctx, options)
	}
	switch {
	case err != nil:
		return err.Error()
	case report.WantsLogin:
		return `it wants an OAuth login; "toolgate import --apply --login" opens the browser for it`
	case report.Failure == nil:
		s.addEffects(report.Offers)
		return ""
	case report.Failure.Code == errors.BadCredentials && s.Server.URL != "":
		return "it refuses the credentials that it was given"
	}
	cause := strings.Replace(report.Failure.Cause, "its MCP server", "it", 1)
	return "it failed when tried: " + redact.Text(secrets.ScrubString(cause))
}

// writeConfig adds the new servers and mends the old, unless the gateway would then refuse the file.
func (p *Plan) writeConfig() error {
	if len(p.added)+len(p.Mended) == 0 {
		return nil
	}
	before, err := os.ReadFile(p.Config)
	isNew := errors.Is(err, fs.ErrNotExist)
	if err != nil && !isNew {
		return err
	}
	text := string(before)
	for _, server := range p.Mended {
		if text, err = withoutWindow(text, server); err != nil {
			return fmt.Errorf("%s: %w", p.Config, err)
		}
	}
	for _, s := range slices.Backward(p.added) {
		after := configedit.InsertEntry(text, "mcp_servers", s.lines)
		if configedit.Check(text, after, "mcp_servers", s.name) != nil {
			const remedy = `save it as UTF-8, with "mcp_servers:" on a line of its own`
			return fmt.Errorf("%s has no safe place to add to: %s", p.Config, remedy)
		}
		for name, value := range s.private {
			if err := privateOf(p.Config).write(name, value); err != nil {
				return err
			}
		}
		text = after
	}
	if _, err := config.ParseAvailable(p.Config, []byte(text)); err != nil {
		return fmt.Errorf("the configuration would not be valid with the new servers: %w", err)
	}
	if isNew {
		return configedit.Create(p.Config, text)
	}
	return files.Rewrite(p.Config, []byte(text))
}

// rewrite reads the file afresh, since its editor may have written to it while the servers were starting.
func (p *Plan) rewrite(path string) error {
	file, err := editors.Read(path)
	if err != nil {
		return err
	}
	private := privateOf(p.Config)
	journal, err := private.journal()
	if err != nil {
		return err
	}
	backup, err := private.backUp(file)
	if err != nil {
		return err
	}
	for _, c := range p.Changes {
		if c.File != path {
			continue
		}
		c.Backup = backup
		at := slices.IndexFunc(file.Entries, func(e *editors.Entry) bool {
			return e.Place == c.place && e.Name == c.Name && e.Text() == c.text
		})
		switch {
		case !c.edits():
		case at < 0:
			c.leaveDirect("its entry changed meanwhile; import again")
		case c.Outcome == outcomeMoved:
			file.Entries[at].Move(p.program)
		default:
			file.Entries[at].Point(editors.Bridge{Program: c.Command[0], Args: c.Command[1:], Variables: c.variables})
			journal.add(savedEntry{path, c.place, c.Name, c.Server, c.text})
		}
	}
	if err := private.save(journal); err != nil {
		return err
	}
	return writeEditorFile(file)
}

func writeEditorFile(file *editors.File) error {
	data, err := file.Bytes()
	if err != nil {
		return err
	}
	if now, err := os.ReadFile(file.Path); err != nil || !slices.Equal(now, file.Original) {
		return fmt.Errorf("%s has just been changed by another program, and was left as it is; try again", file.Path)
	}
	return files.Rewrite(file.Path, data)
}
