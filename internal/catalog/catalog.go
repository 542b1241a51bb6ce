// Package catalog builds the tools that a configuration describes, and keeps a registry in step with it and with its upstreams.
package catalog

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/config"
	"github.com/toolgate/toolgate/tools"
)

// Catalog owns every source of a registry but the API's and the built-in one.
type Catalog struct {
	registry *tools.Registry
	secrets  *errors.Secrets
	dataDir  string
	log      *slog.Logger

	applying sync.Mutex // held through Apply and Close, and taken before mu
	names    *nameFile

	mu      sync.Mutex
	file    *config.File
	sources map[string]*source
	retired []upstream
	closed  bool
}

// New returns a catalog with no tools. With no dataDir it keeps nothing between starts.
func New(registry *tools.Registry, secrets *errors.Secrets, dataDir string, log *slog.Logger) *Catalog {
	return &Catalog{registry: registry, secrets: secrets, dataDir: dataDir, log: log, file: &config.File{}}
}

// Apply builds every tool of the file and swaps them in at once. After an error nothing has changed.
// Calls that are running keep the tool that they started with.
func (c *Catalog) Apply(ctx context.Context, file *config.File) (err error) {
	c.applying.Lock()
	defer c.applying.Unlock()
	if c.closed {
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
	previous := c.commit(file, next)
	for name, old := range previous {
		if kept := next.sources[name]; kept == nil || kept.upstream != old.upstream {
			old.upstream.Retire()
			c.retired = append(c.retired, old.upstream)
		}
	}
	for _, opened := range next.opened {
		opened.Start()
	}
	c.warn(next.warnings)
	return nil
}

func (c *Catalog) commit(file *config.File, next *draft) (previous map[string]*source) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, s := range next.sources {
		// An upstream that stays may have changed its offers since the draft was made.
		if old := c.sources[name]; old != nil && old.upstream == s.upstream {
			next.listed[name] = s.compile()
		}
	}
	previous, c.file, c.sources = c.sources, file, next.sources
	c.registry.Replace(next.listed)
	return previous
}

// refresh lists what an upstream offers now.
func (c *Catalog) refresh(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.sources[name]
	if s == nil {
		return
	}
	c.registry.Replace(map[string][]*tools.Tool{name: s.compile()})
	c.warn(s.warnings(c.file))
	for _, bad := range c.registry.Check(nil) {
		if !bad.Pending {
			c.log.Warn("a link between tools is not followed", "problem", bad.Error())
		}
	}
}

func (c *Catalog) warn(warnings []string) {
	for _, warning := range warnings {
		c.log.Warn(warning)
	}
}

// Check reports whether Apply would take the file, and logs the warnings that it would. It starts and changes nothing.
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
	secrets := new(errors.Secrets)
	secrets.Add(file.SecretValues...)
	next, err := c.build(ctx, file, secrets, nil)
	if err != nil {
		return Report{}, err
	}
	defer next.discard()
	return Report{next.trial.All(), skippedOf(next.sources), next.warnings}, nil
}

// Skipped lists, by source, what the upstreams in service offer that is not a tool.
func (c *Catalog) Skipped() map[string][]tools.Skipped {
	c.mu.Lock()
	defer c.mu.Unlock()
	return skippedOf(c.sources)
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
	c.mu.Lock()
	sources := slices.Collect(maps.Values(c.sources))
	c.sources, c.closed = nil, true
	c.mu.Unlock()
	var closing sync.WaitGroup
	for _, s := range sources {
		closing.Go(s.upstream.Close)
	}
	for _, u := range c.retired {
		closing.Go(u.Close)
	}
	closing.Wait()
	c.retired = nil
	c.names.close()
}
