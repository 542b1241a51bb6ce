// Package catalog builds the tools that a configuration describes, and keeps a registry in step
// with it and with its upstreams.
package catalog

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/internal/app/config"
	"github.com/toolgate/toolgate/internal/mcpwire"
	"github.com/toolgate/toolgate/tools"
)

// Catalog owns every source of a registry but the API's and the built-in one.
type Catalog struct {
	// BeforeApply, if set, sees the tools of a file before they go into service, and may refuse them.
	BeforeApply func(ctx context.Context, next *tools.Registry) error

	registry *tools.Registry
	secrets  *redact.Secrets
	dataDir  string
	log      *slog.Logger

	// Clients is shared by the /mcp endpoint and the MCP servers, and outlasts reloads.
	Clients mcpwire.Clients

	applying sync.Mutex // held through Apply and Close, and taken before mu
	names    *nameFile
	// retiring counts the upstreams that are out of service and not closed yet.
	retiring sync.WaitGroup
	closing  context.Context
	close    context.CancelFunc

	mu      sync.Mutex
	file    *config.File
	sources map[string]*source
	// unmatched has the warnings about the file's globs that have been logged.
	unmatched []string
}

// New returns a catalog with no tools. With no dataDir it keeps nothing between starts.
func New(registry *tools.Registry, secrets *redact.Secrets, dataDir string, log *slog.Logger) *Catalog {
	c := &Catalog{registry: registry, secrets: secrets, dataDir: dataDir, log: log, file: &config.File{}}
	c.closing, c.close = context.WithCancel(context.Background())
	return c
}

// Apply builds every tool of the file and swaps them in at once. After an error nothing has changed.
// Calls that are running keep the tool that they started with.
func (c *Catalog) Apply(ctx context.Context, file *config.File) (err error) {
	c.applying.Lock()
	defer c.applying.Unlock()
	if c.closing.Err() != nil {
		return errors.New("the gateway is shutting down")
	}
	if c.names == nil {
		if c.names, err = keepNames(c.dataDir, c.registry, c.log); err != nil {
			return err
		}
	}
	c.secrets.Add(file.SecretValues...)
	next, err := c.build(ctx, file, c.secrets, c.sources)
	if err != nil {
		return err
	}
	if c.BeforeApply != nil {
		if err := c.BeforeApply(ctx, next.trial); err != nil {
			next.discard()
			return err
		}
	}
	for name, old := range c.commit(file, next) {
		if s := next.sources[name]; s == nil || !s.running {
			c.retire(old)
		}
	}
	var starting sync.WaitGroup
	for _, opened := range next.opened {
		starting.Go(opened.Start)
	}
	starting.Wait()
	c.warn(next.warnings)
	return nil
}

// retire closes an upstream once no call that was admitted before can still be running on it.
func (c *Catalog) retire(s *source) {
	s.upstream.Retire()
	c.retiring.Go(func() {
		select {
		case <-time.After(s.longestCall + retirementMargin):
		case <-c.closing.Done():
		}
		s.upstream.Close()
	})
}

// retirementMargin covers a call's waits before its first attempt.
const retirementMargin = 10 * time.Minute

func (c *Catalog) commit(file *config.File, next *draft) (previous map[string]*source) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, s := range next.sources {
		// An upstream that stays may have changed its offers since the draft was made.
		if s.running {
			next.listed[name] = s.compile()
		}
	}
	previous, c.file, c.sources = c.sources, file, next.sources
	c.unmatched = next.unmatched
	c.registry.Replace(next.listed)
	return previous
}

func (c *Catalog) warn(warnings []string) {
	for _, warning := range warnings {
		c.log.Warn(warning)
	}
}

// Check reports whether Apply would take the file, and logs any warnings. It starts and changes nothing.
func (c *Catalog) Check(ctx context.Context, file *config.File) error {
	report, err := c.Inspect(ctx, file)
	c.warn(report.Warnings)
	return err
}

// Report is what a file would put into service. An upstream that must be asked for its tools shows those last known.
type Report struct {
	// Tools have their final names, and can't be called.
	Tools []*tools.Tool
	// Skipped lists, by source, what is offered but can't be a tool.
	Skipped  map[string][]tools.Skipped
	Warnings []string
}

// Inspect is Check that returns what it found.
func (c *Catalog) Inspect(ctx context.Context, file *config.File) (Report, error) {
	secrets := new(redact.Secrets)
	secrets.Add(file.SecretValues...)
	next, err := c.build(ctx, file, secrets, nil)
	if err != nil {
		return Report{}, err
	}
	defer next.discard()
	// Apply leaves discovered schemas to their first call, so only a check finds these.
	for _, t := range next.trial.All() {
		if err := t.SchemaFault(); err != nil {
			next.warnings = append(next.warnings, fmt.Sprintf("%s: only the upstream checks the arguments of %s, "+
				"whose schema has a fault: %v", t.Source, t.Name, err))
		}
	}
	return Report{next.trial.All(), skippedOf(next.sources), next.warnings}, nil
}

func skippedOf(sources map[string]*source) map[string][]tools.Skipped {
	skipped := make(map[string][]tools.Skipped)
	for name, s := range sources {
		if len(s.skipped) > 0 {
			skipped[name] = s.skipped
		}
	}
	return skipped
}

// Build makes a tool from a body that was sent to the API, under the secrets of the current file.
// It does not list the tool. The error is fit to show to the sender.
func (c *Catalog) Build(name string, body []byte) (*tools.Tool, error) {
	c.mu.Lock()
	file := c.file
	c.mu.Unlock()
	def, written, err := file.ReadTool(name, body)
	if err != nil {
		return nil, err
	}
	t, err := compile(name, def, c.secrets)
	if err != nil {
		return nil, written.Locate(err)
	}
	c.secrets.Add(written.SecretValues...)
	t.Source = tools.APISource
	return t, nil
}

// Close ends every upstream, and any call that is still running on one.
func (c *Catalog) Close() {
	c.applying.Lock()
	defer c.applying.Unlock()
	c.close()
	c.mu.Lock()
	for _, s := range c.sources {
		c.retiring.Go(s.upstream.Close)
	}
	c.sources = nil
	c.mu.Unlock()
	c.retiring.Wait()
	c.names.close()
}
