package opencalls

import (
	"github.com/cespare/xxhash/v2"

	"github.com/toolgate/toolgate/idempotency"
)

// Summaries are stored, so all of this file is part of the format.

// Group is the open calls that are counted and listed together.
type Group uint8

// The groups.
const (
	Pending Group = iota // but not awaiting approval
	Awaiting
	Unknown
	settled
	groups
)

// Summary is all that the index needs to know of an open call.
type Summary struct {
	_     struct{} `cbor:",toarray"`
	Agent string
	Group Group
	Tags  tags
	Queue idempotency.Queue
	Tool  uint32 // a hash of its name
	Due   int64  // in microseconds, or 0 for never
	Twins []idempotency.IndexKey
}

// Summarize sums up a call that is open.
func Summarize(c *idempotency.Call) Summary {
	s := Summary{
		Agent: c.Agent, Group: groupOf(c), Tags: tagsOf(c.Agent, c.User, c.Tool, c.Run, c.Key, string(c.Code)),
		Queue: c.DueQueue(), Tool: uint32(xxhash.Sum64String(c.Tool)), Twins: c.OpenKeys(),
	}
	if !c.Due.IsZero() {
		s.Due = max(c.Due.UnixMicro(), 1)
	}
	return s
}

func groupOf(c *idempotency.Call) Group {
	switch {
	case c.State == idempotency.Unknown:
		return Unknown
	case c.State == idempotency.Awaiting:
		return Awaiting
	case c.State.Pending():
		return Pending
	}
	return settled
}

// tags are hashes of the fields that a filter names, which spare a listing from reading most calls that it won't select.
// That of an empty field is 0.
type tags [6]uint16

func tagsOf(agent, user, tool, run, key, code string) (t tags) {
	for i, field := range [...]string{agent, user, tool, run, key, code} {
		if field != "" {
			t[i] = uint16(xxhash.Sum64String(field)) | 1
		}
	}
	return t
}

func tagsWantedBy(f *idempotency.Filter) tags {
	user := ""
	if f.User != nil {
		user = *f.User
	}
	return tagsOf(f.Agent, user, f.Tool, f.Run, f.Key, string(f.Code))
}

func (t *tags) include(wanted *tags) bool {
	for i, tag := range wanted {
		if tag != 0 && tag != t[i] {
			return false
		}
	}
	return true
}
