package idempotency

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/runs"
)

// IndexKey is a digest under which calls are found. The zero IndexKey is absent.
// Keys are stored, so how they are made is part of the store's format.
type IndexKey [16]byte

// IsZero reports whether the key is absent.
func (k IndexKey) IsZero() bool { return k == IndexKey{} }

func newKey(kind byte, base IndexKey, parts ...string) IndexKey {
	text := append(make([]byte, 0, 192), kind)
	text = append(text, base[:]...)
	for _, part := range parts {
		text = binary.AppendUvarint(text, uint64(len(part)))
		text = append(text, part...)
	}
	sum := sha256.Sum256(text)
	return IndexKey(sum[:len(IndexKey{})])
}

// forUser narrows a key to one user. With no user it stays as it is.
func (k IndexKey) forUser(user string) IndexKey {
	if user == "" {
		return k
	}
	return newKey('u', k, user)
}

// ByKey finds the calls made under an agent's idempotency key, by any of its users.
func ByKey(agent, key string) IndexKey { return newKey('k', IndexKey{}, agent, key) }

// KeyIndex finds the calls made under this call's key.
func (c *Call) KeyIndex() IndexKey { return ByKey(c.Agent, c.Key).forUser(c.keyUser()) }

// keyUser is set if the call's key is its user's own. People can't agree on keys as one program can.
func (c *Call) keyUser() string {
	if c.ByPerson() {
		return c.User
	}
	return ""
}

// StoreKey is a store's own secret. It goes into every digest of arguments, so that a record alone confirms no guess.
type StoreKey string

// NoKey makes the digests of format 1.
const NoKey StoreKey = ""

func (k StoreKey) hide(digest [16]byte) IndexKey {
	if k == NoKey {
		return digest
	}
	return newKey('h', digest, string(k))
}

// ByArguments is equal for the calls of one agent and user to one tool, with arguments of one digest.
func (k StoreKey) ByArguments(agent, user, tool string, digest [16]byte) IndexKey {
	return newKey('a', k.hide(digest), agent, tool).forUser(user)
}

// ByConversation is equal for the calls of one agent and user to one tool, in one conversation.
func ByConversation(agent, user, tool, conversation string) IndexKey {
	return newKey('w', IndexKey{}, agent, tool, conversation).forUser(user)
}

// ByQuote finds the refusals whose message may quote a call's answer, and the escalations that sum the call up.
func ByQuote(id string) IndexKey { return newKey('q', IndexKey{}, id) }

// ByToolCall finds the calls that a model's id stood for in a run.
func ByToolCall(run runs.ID, id string) IndexKey {
	return newKey('t', IndexKey{}, run.Agent, run.Name, id).forUser(run.User)
}

// Fingerprint stands for a request to a destination, which is compared later but not kept.
func (k StoreKey) Fingerprint(destination IndexKey, request string) IndexKey {
	return k.hide(newKey('f', destination, request))
}

func byEffect(equal IndexKey, run string) IndexKey { return newKey('e', equal, run) }
func byIdentity(identity IndexKey) IndexKey        { return newKey('i', identity) }
func byBatch(batch string) IndexKey                { return newKey('b', IndexKey{}, batch) }

// byDuplicate finds the duplicates that were refused under a call's idempotency key.
func byDuplicate(c *Call) IndexKey {
	return newKey('d', IndexKey{}, c.Agent, c.Key).forUser(c.keyUser())
}

// byRepeat finds the calls that repeat a twin on purpose.
func byRepeat(twinKey IndexKey, twin string) IndexKey { return newKey('r', twinKey, twin) }

// byWriter finds what a run has sent, other than reads. With no run's name it finds what the user has.
func byWriter(run runs.ID) IndexKey {
	return newKey('s', IndexKey{}, run.Agent, run.Name).forUser(run.User)
}

// TwinKeys are the ways in which one call can be another's twin. A call that no rule covers has none.
type TwinKeys struct {
	// Equal is shared by calls with equal arguments, and Identity by those with equal identity arguments.
	Equal, Identity []IndexKey
	// Similar is a function's Equal without the members that may only be its defaults, if any member is in doubt.
	Similar []IndexKey
	// Reworded is shared by the calls of one conversation to one tool, whatever their arguments.
	Reworded []IndexKey
}

// None reports whether there are no keys.
func (k TwinKeys) None() bool { return len(k.Equal) == 0 }

// All returns every key. The caller must not change the slice.
func (k TwinKeys) All() []IndexKey {
	if len(k.Identity)+len(k.Similar)+len(k.Reworded) == 0 {
		return k.Equal
	}
	return union(k.Equal, k.Identity, k.Similar, k.Reworded)
}

// With returns the keys of both.
func (k TwinKeys) With(other TwinKeys) TwinKeys {
	return TwinKeys{
		Equal: union(k.Equal, other.Equal), Identity: union(k.Identity, other.Identity),
		Similar: union(k.Similar, other.Similar), Reworded: union(k.Reworded, other.Reworded),
	}
}

// closest returns the keys that say most nearly what the same job is.
func (k TwinKeys) closest() []IndexKey {
	if len(k.Identity) > 0 {
		return k.Identity
	}
	return k.Equal
}

func union(lists ...[]IndexKey) (keys []IndexKey) {
	for _, list := range lists {
		for _, key := range list {
			if !slices.Contains(keys, key) {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// OpenKeys returns the keys under which View.Open finds this version of the call. The caller must not change the slice.
func (c *Call) OpenKeys() []IndexKey {
	switch {
	case !c.Open():
		return nil
	case c.mayBeReworded():
		return c.Twins.All()
	}
	keys := c.Twins
	keys.Reworded = nil
	return keys.All()
}

// mayBeReworded keeps the calls that rule 4 has no use for out of its way, since one conversation may have thousands open.
func (c *Call) mayBeReworded() bool {
	switch {
	case c.Warned:
		return false
	case c.State.InDoubt():
		return true
	case c.Anonymous():
		return false
	case c.State.Pending():
		return c.Loss == HungUp || !c.Lease.Process.IsZero()
	}
	return c.Loss != NotLost
}

// indexes lists each way for View.Indexed to find a call: when the call is in the index, and under which keys.
var indexes = []struct {
	holds      func(*Call) bool
	appendKeys func([]IndexKey, *Call) []IndexKey
}{
	{
		func(c *Call) bool { return c.Key != "" && (c.State != Refused || c.Bound) },
		func(keys []IndexKey, c *Call) []IndexKey { return append(keys, c.KeyIndex()) },
	},
	{
		(*Call).RemembersDuplicate,
		func(keys []IndexKey, c *Call) []IndexKey { return append(keys, byDuplicate(c)) },
	},
	{
		func(c *Call) bool { return c.ToolCallID != "" },
		func(keys []IndexKey, c *Call) []IndexKey { return append(keys, ByToolCall(c.RunID(), c.ToolCallID)) },
	},
	{
		func(c *Call) bool {
			return c.Twin != "" && (c.Code == errors.Duplicate || c.Code == errors.CheckFirst || c.Code == errors.Denied)
		},
		func(keys []IndexKey, c *Call) []IndexKey { return append(keys, ByQuote(c.Twin)) },
	},
	{
		func(c *Call) bool { return c.Quotes != "" },
		func(keys []IndexKey, c *Call) []IndexKey { return append(keys, ByQuote(c.Quotes)) },
	},
	{
		func(c *Call) bool { return c.sentWrite() && c.Run != "" },
		func(keys []IndexKey, c *Call) []IndexKey { return append(keys, byWriter(c.RunID())) },
	},
	{
		func(c *Call) bool { return c.sentWrite() && c.User != "" },
		func(keys []IndexKey, c *Call) []IndexKey {
			return append(keys, byWriter(runs.ID{Agent: c.Agent, User: c.User}))
		},
	},
	{
		func(c *Call) bool { return c.sentWrite() && c.Batch != "" },
		func(keys []IndexKey, c *Call) []IndexKey { return append(keys, byBatch(c.Batch)) },
	},
	{
		func(c *Call) bool { return c.RepeatOf != "" && c.State != Refused },
		func(keys []IndexKey, c *Call) []IndexKey {
			for _, key := range c.Twins.closest() {
				keys = append(keys, byRepeat(key, c.RepeatOf))
			}
			return keys
		},
	},
	{
		(*Call).TookEffect,
		func(keys []IndexKey, c *Call) []IndexKey { return c.Twins.appendEffectKeys(keys, c.Run) },
	},
}

func (k TwinKeys) appendEffectKeys(keys []IndexKey, run string) []IndexKey {
	for _, key := range k.Equal {
		keys = append(keys, byEffect(key, run))
	}
	for _, key := range k.Identity {
		keys = append(keys, byIdentity(key))
	}
	return keys
}

func (c *Call) sentWrite() bool { return !c.Sent.IsZero() && c.Effect != errors.Read }

// AppendIndexKeys appends the keys of the indexes that hold the call, and did not hold its previous version,
// which may be nil.
func (c *Call) AppendIndexKeys(gained []IndexKey, previous *Call) []IndexKey {
	for _, index := range indexes {
		if index.holds(c) && (previous == nil || !index.holds(previous)) {
			gained = index.appendKeys(gained, c)
		}
	}
	var before [3][]IndexKey
	if previous != nil {
		before = previous.listedKeys()
	}
	for i, list := range c.listedKeys() {
		gained = append(gained, list[min(len(before[i]), len(list)):]...)
	}
	return gained
}

// listedKeys are the index keys that the call keeps as they are. These lists only grow.
func (c *Call) listedKeys() [3][]IndexKey {
	return [...][]IndexKey{c.Lease.Holders, c.HeardElsewhere, c.ShownTallies}
}

// PossibleIndexKeys returns every key that any version of the call can have gained.
func (c *Call) PossibleIndexKeys() (keys []IndexKey) {
	for _, index := range indexes {
		keys = index.appendKeys(keys, c)
	}
	for _, list := range c.listedKeys() {
		keys = append(keys, list...)
	}
	return keys
}

// latest returns the call that was last indexed under a key and passes a test, or nil.
func latest(view View, key IndexKey, test func(*Call) bool) *Call {
	for call := range view.Indexed(key) {
		if test(call) {
			return call
		}
	}
	return nil
}

func anyCall(*Call) bool { return true }
