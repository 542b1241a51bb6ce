package inflight

import "time"

// A flood is a token's calls to a tool that shows no sign of answering. Every run of the collector reads the stacks
// of those calls, and holds up everyone meanwhile. So a flood has a smaller share while other tokens are calling.
const (
	// floodShare is the part of all slots that it may have then, and minFlood the least that this comes to.
	floodShare, minFlood = 16, 256
	// vouchedFor is how many calls count as no flood for each that ends. A tool that is only slow soon has none.
	vouchedFor = 8
	// lately is for how long a token counts as calling.
	lately = 10 * time.Second
)

// arrivals has the last token to call, and the last other one before it.
type arrivals struct{ latest, other arrival }

type arrival struct {
	agent string
	at    time.Time
}

func (a *arrivals) add(agent string) {
	if a.latest.agent != agent {
		a.other = a.latest
	}
	a.latest = arrival{agent, time.Now()}
}

// inCompany reports whether another token than this one has called lately.
func (a *arrivals) inCompany(agent string) bool {
	other := a.latest
	if other.agent == agent {
		other = a.other
	}
	return time.Since(other.at) < lately
}

func (c *Counter) floodIsFull(key tokenAndTool, limit int) bool {
	return c.floods[key] >= max(minFlood, limit/floodShare) && c.arrivals.inCompany(key.agent)
}

func (c *Counter) shrinkFlood(key tokenAndTool) { c.floods[key] = max(c.floods[key]-vouchedFor, 0) }

// Load returns a token's calls in flight, and whether another token has called lately.
func (c *Counter) Load(agent string) (calls int, inCompany bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.byToken[agent], c.arrivals.inCompany(agent)
}
