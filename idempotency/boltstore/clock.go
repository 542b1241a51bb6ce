package boltstore

import "time"

var processStart = time.Now()

// elapsed is the process's age in microseconds, less a thousandth, so that a clock which is ahead
// of the system's falls back to it by degrees.
func elapsed(now time.Time) int64 {
	micros := now.Sub(processStart).Microseconds()
	return micros - micros/1000
}

// tick returns a time later than any before. It follows the system's clock forwards, and runs on by
// itself when that goes back: if it stood still, a keyed call would be resent after its key's life.
func (m *memory) tick() time.Time {
	now := time.Now()
	age := elapsed(now)
	m.origin = max(m.origin, now.UnixMicro()-age)
	m.Clock = max(m.Clock+1, m.origin+age)
	return m.now()
}

// resumeClock makes the clock run on from a time, unless it is past that.
func (m *memory) resumeClock(from int64) {
	m.Clock = max(m.Clock, from)
	m.origin = m.Clock - elapsed(time.Now())
}

func (m *memory) now() time.Time { return time.UnixMicro(m.Clock).UTC() }
