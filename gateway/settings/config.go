package settings

import (
	"time"

	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/runs"
	"github.com/toolgate/toolgate/tools"
)

// Config is the part of the configuration that the gateway reads, apart from the tools.
type Config struct {
	Tokens []auth.Token
	// People is nil unless there is an identity provider.
	People *auth.People
	// PublicURL is the scheme and host at which people and clients reach the gateway.
	PublicURL string
	Limits    runs.Limits
	// Budgets are in the order of their names.
	Budgets []*Budget
	// Escalate is called when a run stops, a call becomes unknown or an approval waits. It may be nil.
	Escalate *tools.Target
	// Retention is how long settled calls, idle runs and entries are kept. Zero is for good.
	Retention time.Duration
	// ReadRetention is how long the large payloads of reads are kept. Zero is for good.
	ReadRetention time.Duration
	// WriteRetention is the same for all other calls, whose keys and records stay.
	WriteRetention time.Duration
	// MaxInFlight is the most calls at once. Zero is DefaultMaxInFlight.
	MaxInFlight int
	// MaxOpenCalls is the most calls of one token that are pending or unknown. Zero is DefaultMaxOpenCalls.
	MaxOpenCalls int
}

// These hold unless the operator says otherwise.
const (
	DefaultMaxInFlight  = 20_000
	DefaultMaxOpenCalls = 250_000
)
