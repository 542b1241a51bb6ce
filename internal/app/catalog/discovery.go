package catalog

import (
	"context"
	"slices"
	"time"

	"github.com/toolgate/toolgate/tools"
)

// A tool keeps the name that it is first served under. So new upstreams that start together are put into service
// together, or else the fastest would take every name that they share.

// longestHold is how long a new upstream's tools wait for the others'.
const longestHold = 3 * time.Second

// starting is an upstream that learns its tools in the background.
type starting interface {
	// Tried is closed once the first try to learn them is over.
	Tried() <-chan struct{}
}

// refresh lists what an upstream offers now, unless its tools must wait for their names.
func (c *Catalog) refresh(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.sources[name]
	if s == nil || s.isHeld {
		return
	}
	if !c.isNew(name) {
		c.publish(name)
		return
	}
	s.isHeld = true
	if rivals := c.triesOfRivals(); len(rivals) > 0 {
		go c.releaseAfter(rivals)
	} else {
		c.publishHeld()
	}
}

// isNew reports whether no tool of a source has been given a name yet.
func (c *Catalog) isNew(source string) bool { return len(c.registry.Names()[source]) == 0 }

// triesOfRivals returns the first tries that new upstreams are still making.
func (c *Catalog) triesOfRivals() (tries []<-chan struct{}) {
	for name, s := range c.sources {
		u, isStarting := s.upstream.(starting)
		if !isStarting || s.isHeld || !c.isNew(name) {
			continue
		}
		select {
		case <-u.Tried():
		default:
			tries = append(tries, u.Tried())
		}
	}
	return tries
}

func (c *Catalog) releaseAfter(tries []<-chan struct{}) {
	ctx, cancel := context.WithTimeout(c.closing, longestHold)
	defer cancel()
	for _, tried := range tries {
		select {
		case <-tried:
		case <-ctx.Done():
		}
	}
	c.release()
}

// release puts the tools that are held into service.
func (c *Catalog) release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closing.Err() == nil { // names are saved, so a start that is cut short must give none
		c.publishHeld()
	}
}

func (c *Catalog) publishHeld() {
	var held []string
	for name, s := range c.sources {
		if s.isHeld {
			s.isHeld = false
			held = append(held, name)
		}
	}
	if len(held) > 0 {
		c.publish(held...)
	}
}

// AwaitNames waits a short while, if a source's tools are held, and returns once they are in service.
func (c *Catalog) AwaitNames(ctx context.Context, source string) {
	c.mu.Lock()
	s := c.sources[source]
	isHeld := s != nil && s.isHeld
	c.mu.Unlock()
	if isHeld {
		c.Refresh(ctx, "", false)
	}
}

// publish lists what some sources offer now, all at once.
func (c *Catalog) publish(names ...string) {
	listed := map[string][]*tools.Tool{}
	for _, name := range names {
		s := c.sources[name]
		listed[name] = s.compile()
		c.warn(s.warnings(c.file))
	}
	c.registry.Replace(listed)
	for _, bad := range c.registry.Check(nil) {
		if !bad.Pending {
			c.log.Warn("a link between tools is not followed", "problem", bad.Error())
		}
	}
	unmatched := unmatchedGlobs(c.file, c.registry, c.sources)
	for _, warning := range unmatched {
		if !slices.Contains(c.unmatched, warning) {
			c.log.Warn(warning)
		}
	}
	c.unmatched = unmatched
}
