package gateway

import (
	"time"

	"github.com/toolgate/toolgate/runs"
	"github.com/toolgate/toolgate/tools"
)

// Config is the part of the configuration that the gateway reads, apart from the tools.
type Config struct {
	Tokens []Token
	Limits runs.Limits
	// Escalate is called when a run stops, a call becomes unknown or an approval waits. It may be nil.
	Escalate *tools.Target
	// Retention is how long settled calls, idle runs and entries are kept. Zero is for good.
	Retention time.Duration
	// ReadRetention is how long the large payloads of reads are kept. Zero is for good.
	ReadRetention time.Duration
	// MaxInFlight is the most callers at once. Zero is DefaultMaxInFlight.
	MaxInFlight int
}

// DefaultMaxInFlight is the most callers at once, unless the operator says otherwise.
const DefaultMaxInFlight = 20_000

// Role is what a token may do.
type Role string

// The roles.
const (
	Agent    Role = "agent"    // calls tools, and sees its own calls
	Auditor  Role = "auditor"  // reads everything
	Operator Role = "operator" // does everything
)

// Token is a credential from the configuration. Several may share a name, so that one can be rotated.
type Token struct {
	Principal
	Secret string
}

// Principal is who is asking. Keys, twins and runs belong to its name.
type Principal struct {
	Name string
	Role Role
	// Tools holds the names or globs of the tools that it may use. Nil means all.
	Tools  []string
	Limits runs.Limits
}
