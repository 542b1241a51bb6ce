package memory

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/toolgate/toolgate/gateway/internal/fair"
	"github.com/toolgate/toolgate/internal/jsontree"
	"github.com/toolgate/toolgate/internal/sleep"
)

// A large payload is copied, checked and stored, and everyone waits for the processor, the collector and the disk
// meanwhile. So while other tokens are calling, a token's large payloads pass at a pace.
const (
	// unpaced is the size up to which a payload is not counted.
	unpaced = 128 << 10
	// pacePerCore is in bytes a second, which take about a tenth of that core.
	pacePerCore = 12 << 20
	// valueCost is the bytes that take as long as one value of JSON does.
	valueCost = 32
	// A payload counts once more for each costlyCalls that its token has in flight, since every run of the collector
	// that it causes must read the stacks of those calls.
	costlyCalls = 1024
	// A token may be paceBurst ahead of its pace without waiting. A request that would wait over longestPace is refused.
	paceBurst, longestPace = time.Second, 10 * time.Second
)

// Load returns a token's calls in flight, and whether other tokens are calling.
type Load func(agent string) (calls int, inCompany bool)

type pacer struct {
	load      Load
	perSecond int

	mu sync.Mutex
	// paidAt is when each token's payloads so far will have had their time.
	paidAt map[string]time.Time
}

func newPacer(load Load) *pacer {
	cores := min(runtime.NumCPU(), runtime.GOMAXPROCS(0))
	return &pacer{load: load, perSecond: cores * pacePerCore, paidAt: map[string]time.Time{}}
}

// isAhead reports whether a token's next payload would have to wait.
func (p *pacer) isAhead(agent string) bool { return p.charge(agent, 0) > 0 }

// charge counts bytes, or gives them back if they are negative. It returns how long they must wait for earlier ones.
func (p *pacer) charge(agent string, bytes int) time.Duration {
	calls, inCompany := p.load(agent)
	cost := time.Duration(bytes) * time.Second / time.Duration(p.perSecond) * time.Duration(1+calls/costlyCalls)
	p.mu.Lock()
	defer p.mu.Unlock()
	if !inCompany {
		delete(p.paidAt, agent)
		return 0
	}
	now := time.Now()
	owed := max(p.paidAt[agent].Sub(now), 0)
	p.paidAt[agent] = now.Add(owed + cost)
	return max(owed-paceBurst, 0)
}

// AwaitPace waits until a token's request with some texts of JSON may be read. It fails if that would take long.
func (b *Budget) AwaitPace(ctx context.Context, agent string, texts ...string) error {
	cost := costOf(texts)
	if cost <= unpaced {
		return nil
	}
	wait := b.pacer.charge(agent, cost)
	saturation := fair.Saturation{Resource: fair.Pace, Agent: agent}
	switch {
	case wait == 0:
		return nil
	case wait > longestPace:
		b.pacer.charge(agent, -cost)
		return b.saturation.Refuse(saturation)
	}
	b.saturation.Note(saturation)
	if !sleep.For(ctx, wait) {
		b.pacer.charge(agent, -cost)
	}
	return ctx.Err()
}

func costOf(texts []string) int {
	bytes, values := 0, 0
	for _, text := range texts {
		bytes += len(text)
	}
	if bytes*valueCost <= unpaced { // spares a small request the count
		return bytes
	}
	for _, text := range texts {
		values += jsontree.MostValues(text)
	}
	return max(bytes, valueCost*min(values, jsontree.MaxValues))
}
