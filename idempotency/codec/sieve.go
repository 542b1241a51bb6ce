package codec

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
)

// The numbers of the fields that a search by text reads.
const (
	argumentsField, argumentsApartField = 7, 90
	resultField, resultApartField       = 12, 91
)

// Passes reports whether what AppendCall wrote has arguments or a result that pass a sieve. It allocates nothing.
// A text that is stored apart passes, and so does a record that is malformed.
func Passes(data []byte, sieve *idempotency.Sieve) bool {
	for len(data) > 0 {
		field, kind, n := protowire.ConsumeTag(data)
		if n < 0 || field == argumentsApartField || field == resultApartField {
			return true
		}
		size := protowire.ConsumeFieldValue(field, kind, data[n:])
		if size < 0 {
			return true
		}
		isText := field == argumentsField || field == resultField
		if isText && size > len(ledger.Digest{}) && sieve.Passes(data[n+len(ledger.Digest{}):n+size]) {
			return true
		}
		data = data[n+size:]
	}
	return false
}
