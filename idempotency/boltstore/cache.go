package boltstore

// maxCached bounds the cache's bytes. It has room for some 5,000 ordinary calls.
const maxCached = 8 << 20

// callCache spares decisions from decoding the same open calls again and again.
type callCache struct {
	byID  map[string]version
	bytes int
}

func cachedSize(c *call) int {
	const fields = 1536
	return fields + len(c.Arguments.Text) + len(c.Result.Text) + len(c.Message.Text) + len(c.Held.Continuation)
}

// add keeps the latest version of a call if it is open, and drops others at random to make room.
func (c *callCache) add(v version) {
	if v.call == nil || !v.call.Open() {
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
