package mcptool

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/tools"
)

// This file gives each caller's session the caller's own values, where the server's headers or env have placeholders.

// noCaller fills a variable of the program that only lists the tools. Many refuse to start with an empty one.
const noCaller = "none"

// findNeeds notes the placeholders, and refuses those that could not be kept to one caller.
func (s *Server) findNeeds() error {
	config := s.Config
	s.needs = slices.Concat(tools.NeedsIn(config.Headers), tools.NeedsIn(config.Env))
	if len(s.needs) > 0 && config.Shared {
		return fmt.Errorf("{%s} needs a session for each caller, so it can't go with shared", s.needs[0])
	}
	return cmp.Or(
		tools.Under(tools.NeedsOf(config.URL).Misplaced("headers"), "url"),
		tools.Under(tools.NeedsOf(config.Args...).Misplaced("env"), "args"),
		tools.Under(tools.CheckPlaceholders(config.URL), "url"),
		tools.Under(tools.CheckPlaceholders(strings.Join(config.Args, " ")), "args"),
		tools.Under(tools.CheckPlaceholdersIn(config.Headers), "headers"),
		tools.Under(tools.CheckPlaceholdersIn(config.Env), "env"),
	)
}

func (s *Server) keyOf(attempt tools.Attempt) (key slotKey) {
	if !s.Config.Shared {
		key.caller = attempt.Caller
	}
	for _, placeholder := range s.needs {
		key.filled += attempt.Behalf.Value(placeholder) + "\n" // no value holds a line break
	}
	return key
}

// keptBehalf is what a new session keeps of an attempt's caller: no credentials, unless the server takes one.
func (s *Server) keptBehalf(attempt tools.Attempt) *tools.Behalf {
	if !s.needs.Credentials() {
		attempt.Behalf.Credentials = nil
	}
	return &attempt.Behalf
}

// hasCredentials reports whether the session is signed in as one user. What it learns is then that user's alone.
func (n *session) hasCredentials() bool { return n.behalf != nil && n.server.needs.Credentials() }

// replaces reports whether the session's caller fills a header, which then carries no credential of the gateway's.
func (n *session) replaces(header string) bool {
	if n.behalf == nil || len(n.server.needs) == 0 {
		return false
	}
	for name, value := range n.server.Config.Headers {
		if strings.EqualFold(name, header) && len(tools.NeedsOf(value)) > 0 {
			return true
		}
	}
	return false
}

// fillFromCaller fills the placeholders in a copy of the server's settings.
func (n *session) fillFromCaller(config *tools.MCPServer) (err error) {
	if n.behalf == nil {
		leaveOutCaller(config)
		return nil
	}
	for name, value := range config.Env {
		config.Env[name] = n.behalf.Fill(value)
	}
	for name, value := range config.Headers {
		config.Headers[name], err = n.behalf.FillHeader(value)
		if err != nil {
			return err
		}
	}
	return nil
}

func leaveOutCaller(config *tools.MCPServer) {
	maps.DeleteFunc(config.Headers, func(_, value string) bool { return len(tools.NeedsOf(value)) > 0 })
	for name, value := range config.Env {
		if len(tools.NeedsOf(value)) > 0 {
			config.Env[name] = noCaller
		}
	}
}
