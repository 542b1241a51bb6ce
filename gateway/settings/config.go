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
	// MaxInFlight is the most callers at once. Zero is DefaultMaxInFlight.
	MaxInFlight int
}

// DefaultMaxInFlight is the most callers at once, unless the operator says otherwise.
const DefaultMaxInFlight = 20_000
