package boltstore

import "github.com/toolgate/toolgate/idempotency"

const (
	// maxCached bounds the bytes of the cached calls. It has room for some 5,000 ordinary ones.
	maxCached     = 8 << 20
	maxCachedKeys = 8192
)

// callCache spares decisions from finding and decoding the same calls again and again.
type callCache struct {
	byID  map[string]version
	bytes int
	// lastIndexed has the id of the call that last gained a key, for keys that decisions have looked up.
	lastIndexed map[idempotency.IndexKey]string
}

func cachedSize(c *call) int {
	const fields = 1536
	return fields + len(c.Arguments.Text) + len(c.Result.Text) + len(c.Message.Text) + len(c.Held.Continuation)
}

// add keeps the latest version of a call, and drops others at random to make room.
func (c *callCache) add(v version) {
	if v.call == nil {
		return
	}
	if c.byID == nil {
		c.byID = map[string]version{}
	}
	c.remove(v.call.ID)
	c.bytes += cachedSize(v.call)
	for c.bytes > maxCached && len(c.byID) > 0 {
		for id := range c.byID {
			c.remove(id)
			break
		}
	}
	c.byID[v.call.ID] = v
}

func (c *callCache) remove(id string) {
	if v, ok := c.byID[id]; ok {
		c.bytes -= cachedSize(v.call)
		delete(c.byID, id)
	}
}

// addKey notes the call that last gained a key, and starts afresh when it has too many.
func (c *callCache) addKey(key idempotency.IndexKey, id string) {
	if c.lastIndexed == nil || len(c.lastIndexed) == maxCachedKeys {
		c.lastIndexed = map[idempotency.IndexKey]string{}
	}
	c.lastIndexed[key] = id
}
