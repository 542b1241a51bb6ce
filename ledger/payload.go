package ledger

import (
	cryptorand "crypto/rand"
	"crypto/sha256"
	"math/rand/v2"
	"sync"
	"unsafe"
)

// Digest is a SHA-256 sum.
type Digest [sha256.Size]byte

// Salt is hashed with a payload's text and erased with it, so that the digest which is left confirms no guess.
type Salt [16]byte

// SaltMark comes before a salt wherever a text follows that. No UTF-8 text holds this byte,
// so a payload with a salt can't pass for one without, nor the other way round.
const SaltMark = 0xff

// Payload is text that the chain holds by its digest alone, so that it can be erased.
// The zero Payload is absent.
type Payload struct {
	Text string
	// Salt is zero once the text is erased, and in a payload from format 1.
	Salt   Salt
	Digest Digest
	// Apart is the length of a text that is stored apart from its record, and has not been read. Text is then empty.
	Apart int
}

// Size is the length of the text, whether or not that has been read.
func (p Payload) Size() int { return len(p.Text) + p.Apart }

// saltSources spare each payload a system call.
var saltSources = sync.Pool{New: func() any {
	var seed [32]byte
	cryptorand.Read(seed[:])
	return rand.NewChaCha8(seed)
}}

// NewPayload digests text, which must be valid UTF-8, under a new salt. Empty text is an absent payload.
func NewPayload(text string) Payload {
	if text == "" {
		return Payload{}
	}
	p := Payload{Text: text}
	source := saltSources.Get().(*rand.ChaCha8)
	_, _ = source.Read(p.Salt[:]) // it never fails
	saltSources.Put(source)
	p.Digest = p.sum()
	return p
}

// sum is what the digest must be. docs/storage.md gives the preimage to auditors.
func (p *Payload) sum() (digest Digest) {
	hash := sha256.New()
	if p.Salted() {
		hash.Write([]byte{SaltMark})
		hash.Write(p.Salt[:])
	}
	hash.Write(unsafe.Slice(unsafe.StringData(p.Text), len(p.Text))) // a copy would double a large result
	hash.Sum(digest[:0])
	return digest
}

// matchesDigest reports whether the text and the salt are those that were digested, or are both gone.
func (p *Payload) matchesDigest() bool {
	if p.Text == "" {
		return !p.Salted()
	}
	hidesSalt := !p.Salted() && p.Text[0] == SaltMark
	return !hidesSalt && p.sum() == p.Digest
}

// Salted reports whether the payload has a salt.
func (p Payload) Salted() bool { return p.Salt != Salt{} }

// Erase leaves only the digest.
func (p *Payload) Erase() { *p = Payload{Digest: p.Digest} }

// Erased reports whether there was text and only its digest is left.
func (p Payload) Erased() bool { return p.Size() == 0 && p.Digest != Digest{} }
