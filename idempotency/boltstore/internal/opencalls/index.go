// Package opencalls finds the ids of a store's open calls: by their twin keys, by when they are due, and by status.
// It keeps some 200 bytes for each in memory, while the calls themselves stay on disk.
package opencalls

import (
	"bytes"
	"cmp"
	"math"

	"github.com/google/btree"

	"github.com/toolgate/toolgate/idempotency"
)

// Index is not safe for concurrent use.
type Index struct {
	listed    *btree.BTreeG[listed]
	due       *btree.BTreeG[due]
	twins     *btree.BTreeG[twin]
	counts    [groups]int
	unsettled map[string]int // by agent
	young     young
}

type listed struct {
	group Group
	id    idempotency.RawID
	tags  tags
}

type due struct {
	at    int64
	tool  uint32
	queue idempotency.Queue
	id    idempotency.RawID
}

type twin struct {
	key idempotency.IndexKey
	id  idempotency.RawID
}

func (a listed) less(b listed) bool {
	if a.group != b.group {
		return a.group < b.group
	}
	return bytes.Compare(a.id[:], b.id[:]) < 0
}

func (a due) less(b due) bool {
	order := cmp.Or(cmp.Compare(a.queue, b.queue), cmp.Compare(a.tool, b.tool), cmp.Compare(a.at, b.at))
	if order != 0 {
		return order < 0
	}
	return bytes.Compare(a.id[:], b.id[:]) < 0
}

func (a twin) less(b twin) bool {
	if order := bytes.Compare(a.key[:], b.key[:]); order != 0 {
		return order < 0
	}
	return bytes.Compare(a.id[:], b.id[:]) < 0
}

// New returns an empty index.
func New() *Index {
	const degree = 16
	return &Index{
		listed: btree.NewG(degree, listed.less), due: btree.NewG(degree, due.less), twins: btree.NewG(degree, twin.less),
		unsettled: map[string]int{}, young: newYoung(),
	}
}

// Replace follows a call from one version to the next. The first is nil for a new call.
func (x *Index) Replace(was, now *idempotency.Call) {
	if was != nil && was.Open() && !x.young.remove(was.ID) {
		x.remove(rawID(was), Summarize(was))
	}
	switch {
	case now.State == idempotency.Running && len(x.young.calls) < maxYoung:
		x.young.add(now)
	case now.Open():
		x.Add(rawID(now), Summarize(now))
	}
}

// Add adds a call that is not in the index.
func (x *Index) Add(id idempotency.RawID, s Summary) {
	x.listed.ReplaceOrInsert(listed{s.Group, id, s.Tags})
	x.count(s, +1)
	if s.Due != 0 {
		x.due.ReplaceOrInsert(due{s.Due, s.Tool, s.Queue, id})
	}
	for _, key := range s.Twins {
		x.twins.ReplaceOrInsert(twin{key, id})
	}
}

func (x *Index) remove(id idempotency.RawID, s Summary) {
	x.listed.Delete(listed{group: s.Group, id: id})
	x.count(s, -1)
	x.due.Delete(due{s.Due, s.Tool, s.Queue, id})
	for _, key := range s.Twins {
		x.twins.Delete(twin{key, id})
	}
}

func (x *Index) count(s Summary, n int) {
	x.counts[s.Group] += n
	if s.Group != settled {
		x.unsettled[s.Agent] += n
	}
}

// Len is the number of open calls.
func (x *Index) Len() int { return x.listed.Len() + len(x.young.calls) }

// Count returns the size of a group.
func (x *Index) Count(g Group) int {
	x.sortYoung()
	return x.counts[g]
}

// Oldest returns the least id in a group that is not empty.
func (x *Index) Oldest(g Group) (id idempotency.RawID) {
	x.sortYoung()
	x.listed.AscendGreaterOrEqual(listed{group: g}, func(l listed) bool {
		id = l.id
		return false
	})
	return id
}

// Crowded names the agents with at least so many calls that are not settled.
func (x *Index) Crowded(calls int) (agents []string) {
	x.sortYoung()
	for agent, n := range x.unsettled {
		if n >= calls {
			agents = append(agents, agent)
		}
	}
	return agents
}

// Twins returns the calls that have a key among their OpenKeys.
func (x *Index) Twins(key idempotency.IndexKey) (ids []idempotency.RawID) {
	if x.young.keys[key] > 0 {
		x.sortYoung()
	}
	x.twins.AscendGreaterOrEqual(twin{key: key}, func(t twin) bool {
		if t.key == key {
			ids = append(ids, t.id)
		}
		return t.key == key
	})
	return ids
}

// Below returns up to limit calls of a group that a filter may select, from below an id downwards.
func (x *Index) Below(g Group, below idempotency.RawID, f *idempotency.Filter, limit int) (ids []idempotency.RawID) {
	x.sortYoung()
	wanted := tagsWantedBy(f)
	x.listed.DescendLessOrEqual(listed{group: g, id: below}, func(l listed) bool {
		if l.group == g && l.id != below && l.tags.include(&wanted) {
			ids = append(ids, l.id)
		}
		return l.group == g && len(ids) < limit
	})
	return ids
}

// Due returns, for each tool, up to limit calls of a queue that are due at a time in microseconds, the earliest first.
func (x *Index) Due(queue idempotency.Queue, now int64, limit int) (ids []idempotency.RawID) {
	x.sortYoung()
	for first, ok := x.dueFrom(due{queue: queue}); ok && first.queue == queue; {
		end := len(ids) + limit
		x.due.AscendRange(first, due{queue: queue, tool: first.tool, at: now + 1}, func(d due) bool {
			ids = append(ids, d.id)
			return len(ids) < end
		})
		first, ok = x.dueFrom(due{queue: queue, tool: first.tool, at: math.MaxInt64})
	}
	return ids
}

func (x *Index) dueFrom(from due) (first due, ok bool) {
	x.due.AscendGreaterOrEqual(from, func(d due) bool {
		first, ok = d, true
		return false
	})
	return first, ok
}
