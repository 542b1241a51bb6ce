package mcptool

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/files"
	"github.com/toolgate/toolgate/internal/mcpwire"
)

const (
	catalogueFormat = 1
	maxTools        = 10_000
)

// catalogue is what was last learnt from a server, scrubbed of secrets.
type catalogue struct {
	Format int `json:"format"`
	// Source is a digest of the settings that it was learnt with.
	Source string `json:"source"`
	// Modern means that a stdio server also speaks the modern revision.
	Modern bool `json:"modern,omitzero"`
	mcpwire.Greeting
	Tools []jsontext.Value `json:"tools"`
}

// listing is a server's entry for one tool.
type listing struct {
	Name         string         `json:"name"`
	Description  string         `json:"description"`
	InputSchema  jsontext.Value `json:"inputSchema"`
	OutputSchema jsontext.Value `json:"outputSchema"`
	Annotations  struct {
		ReadOnly   bool `json:"readOnlyHint"`
		Idempotent bool `json:"idempotentHint"`
	} `json:"annotations"`
	Execution struct {
		TaskSupport string `json:"taskSupport"`
	} `json:"execution"`
	raw jsontext.Value
}

func parseListing(raw jsontext.Value) listing {
	l := mcpwire.Decode[listing](raw)
	l.raw = raw
	return l
}

func (l listing) hintedEffect() errors.Effect {
	switch {
	case l.Annotations.ReadOnly:
		return errors.Read
	case l.Annotations.Idempotent:
		return errors.Idempotent
	}
	return errors.Write
}

// list fetches the session's tools, and publishes them.
func (n *session) list() error {
	n.listing.Lock()
	defer n.listing.Unlock()
	found, ttl, err := n.fetchTools()
	if err != nil {
		return err
	}
	n.mu.Lock()
	before := n.tools
	n.tools, n.listedAt, n.ttl = found, time.Now(), ttl
	n.mu.Unlock()
	announced := !n.hasCredentials() && n.server.publish(n)
	sameNames := maps.EqualFunc(before, found, func(listing, listing) bool { return true })
	if before != nil && !sameNames && !announced { // Other sessions had these tools already.
		n.broadcast(&mcpwire.Message{Method: mcpwire.ToolsChanged})
	}
	return nil
}

type toolsPage struct {
	Tools []jsontext.Value `json:"tools"`
	Next  *string          `json:"nextCursor"`
	TTL   jsontext.Value   `json:"ttlMs"`
}

// fetchTools reads every page. A cursor is opaque, so even an empty or a repeated one is followed while it brings tools.
func (n *session) fetchTools() (found map[string]listing, ttl time.Duration, _ error) {
	ctx, cancel := context.WithTimeout(n.ctx, time.Duration(n.server.Config.StartTimeout))
	defer cancel()
	found, ttl = map[string]listing{}, usualTTL
	params, followed := mcpwire.Object{}, map[string]bool{}
	for {
		page, err := ask[toolsPage](ctx, n, "tools/list", params)
		// A server with no tools may not know the method, and one that ends its list with "" may refuse that cursor.
		_, refused := errors.AsType[mcpwire.Fault](err)
		if refused && (n.greeting.Capabilities["tools"] == nil || string(params["cursor"]) == `""`) {
			return found, ttl, nil
		}
		if err != nil {
			return nil, 0, err
		}
		known := len(found)
		for _, raw := range page.Tools {
			if l := parseListing(raw); l.Name != "" {
				found[l.Name] = l
			}
		}
		if len(found) > maxTools || len(followed) > maxTools {
			return nil, 0, n.serverFault(fmt.Sprintf("lists more than %d tools or pages", maxTools))
		}
		if page.TTL.Kind() == '0' {
			ttl = time.Duration(min(max(mcpwire.Decode[float64](page.TTL), 0), 1e9)) * time.Millisecond
		}
		if page.Next == nil || followed[*page.Next] && len(found) == known {
			return found, ttl, nil
		}
		followed[*page.Next], params["cursor"] = true, mcpwire.Encode(*page.Next)
	}
}

func (n *session) listed() map[string]listing {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.tools
}

// publish sets the catalogue to the tools of all open sessions together, since each caller may be offered different ones.
// It reports whether the catalogue has changed.
func (s *Server) publish(latest *session) bool {
	return s.updateCatalogue(func(c *catalogue) {
		listedAt, ttl := latest.freshness()
		s.expires = listedAt.Add(ttl)
		all := map[string]listing{}
		for _, slot := range s.slots {
			if slot.session.ctx.Err() == nil && !slot.session.hasCredentials() {
				maps.Copy(all, slot.session.listed())
			}
		}
		maps.Copy(all, latest.listed())
		c.Source, c.Greeting, c.Tools = s.source, latest.greeting, nil
		for _, name := range slices.Sorted(maps.Keys(all)) {
			c.Tools = append(c.Tools, all[name].raw)
		}
	})
}

// updateCatalogue changes the catalogue, with s.mu held, and saves and announces a real change.
func (s *Server) updateCatalogue(change func(*catalogue)) (changed bool) {
	s.publishing.Lock()
	defer s.publishing.Unlock()
	s.mu.Lock()
	before := s.catalogue
	change(&s.catalogue)
	after, retired := s.catalogue, s.retired
	s.mu.Unlock()
	data := mcpwire.Encode(after)
	if retired || bytes.Equal(data, mcpwire.Encode(before)) {
		return false
	}
	if err := s.saveCatalogue(data); err != nil {
		s.Log.Warn("the MCP server's catalogue could not be saved", "error", err)
	}
	if s.OnChange != nil {
		s.OnChange()
	}
	return true
}

// digestSettings leaves out the secrets, so that rotating one changes nothing and the digest can't be used to guess one.
func (s *Server) digestSettings() string {
	c := s.Config
	digest := sha256.Sum256(s.Secrets.Scrub(mcpwire.Encode([][]string{
		{c.Command, c.Dir, c.URL}, c.Args, pairs(c.Env), pairs(c.Headers),
	})))
	return hex.EncodeToString(digest[:8])
}

func pairs(values map[string]string) (list []string) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		list = append(list, name, values[name])
	}
	return list
}

// known reports whether the catalogue was learnt with today's settings. An older one is listed until then.
func (s *Server) known() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.catalogue.Source == s.source
}

func (s *Server) speaksModern() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.catalogue.Modern && s.catalogue.Source == s.source
}

func (s *Server) catalogueFile() string {
	return filepath.Join(s.Cache, url.PathEscape(s.Name)+".json")
}

// loadCatalogue passes over a file that is damaged or from a newer release: the server can be asked again.
func (s *Server) loadCatalogue() catalogue {
	if s.Cache != "" {
		data, _ := os.ReadFile(s.catalogueFile())
		c := mcpwire.Decode[catalogue](data)
		if c.Format == catalogueFormat && jsontext.Value(data).IsValid(mcpwire.Lenient) {
			return c
		}
	}
	return catalogue{Format: catalogueFormat}
}

func (s *Server) saveCatalogue(data []byte) error {
	if s.Cache == "" {
		return nil
	}
	if err := os.MkdirAll(s.Cache, 0o700); err != nil {
		return err
	}
	return files.Write(s.catalogueFile(), files.Private, data)
}
