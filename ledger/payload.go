package ledger

import "crypto/sha256"

// Digest is a SHA-256 sum.
type Digest [sha256.Size]byte

// Payload is text that the chain holds by its digest alone, so that it can be erased.
// The zero Payload is absent.
type Payload struct {
	Text   string
	Digest Digest
}

// NewPayload digests text, which must be valid UTF-8. Empty text is an absent payload.
func NewPayload(text string) Payload {
	if text == "" {
		return Payload{}
	}
	return Payload{Text: text, Digest: sha256.Sum256([]byte(text))}
}

// Erased reports whether there was text and only its digest is left.
func (p Payload) Erased() bool { return p.Text == "" && p.Digest != Digest{} }
