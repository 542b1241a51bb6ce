package idempotency

import (
	"crypto/rand"
	"encoding/base32"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"
	"time"
)

const idPrefix = "c_"

// The alphabet is in ASCII order, so ids sort as their bytes do.
var idEncoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

// RawID is a call's id as bytes: seven of microseconds since the epoch, then eight random ones.
type RawID [15]byte

// NewID returns an id that sorts by time. It is also the key that a keyed tool's upstream sees.
func NewID(now time.Time) string {
	var raw RawID
	binary.BigEndian.PutUint64(raw[:], uint64(now.UnixMicro())<<8)
	rand.Read(raw[7:])
	return raw.String()
}

// ParseID reports whether id is well formed, and returns its bytes.
func ParseID(id string) (raw RawID, ok bool) {
	text, ok := strings.CutPrefix(id, idPrefix)
	if !ok || len(text) != idEncoding.EncodedLen(len(raw)) {
		return raw, false
	}
	n, err := idEncoding.Decode(raw[:], []byte(text))
	return raw, err == nil && n == len(raw)
}

func (raw RawID) String() string {
	return string(idEncoding.AppendEncode(append(make([]byte, 0, 32), idPrefix...), raw[:]))
}

// NewBatchID returns a unique id that also shows which batches hold the same calls.
func (k StoreKey) NewBatchID(now time.Time, calls ...string) string {
	content := k.hide(newKey('c', IndexKey{}, calls...))
	return hex.EncodeToString(content[:8]) + "." + strings.TrimPrefix(NewID(now), idPrefix)
}

// sameCalls reports whether two batches are copies of each other.
func sameCalls(batch, other string) bool {
	content, _, ok := strings.Cut(batch, ".")
	return ok && strings.HasPrefix(other, content)
}

// OldestFirst returns some calls' ids in the order in which they were made, each once.
func OldestFirst(ids []string) []string { return slices.Compact(slices.Sorted(slices.Values(ids))) }
