package redact

import (
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/toolgate/toolgate/errors/internal/textutil"
)

// A reading is a way to simplify a text. A secret is found where its reading is a part of the text's.
type reading struct {
	// drops is what the reading leaves out. If that is anything, it also undoes escapes.
	drops kind
	// anyCase folds what lies outside ASCII. An index folds the rest as it compares, which saves a copy.
	anyCase bool
}

// What the readings leave out. None is enough alone: `dom\nick` may hold a name, or a line break.
const (
	// asWritten finds a secret whose edge forms an escape with the text beside it.
	asWritten kind = 0
	// unescaped has no backslashes at all, so it does not matter how often they were doubled.
	unescaped = backslash | invisible
	// joined has no spaces or line breaks either, however they are written.
	joined = unescaped | blank | space
	// ungrouped stands in for joined where the secret is a number, which each service groups in its own way.
	ungrouped = joined | separator
)

// controlLetters stand for a space or an invisible character after a backslash.
const controlLetters = "abfnrtvABFNRTV"

// A reader takes a text through readings, and traces their parts back to it.
type reader struct {
	text, unescapedText   string
	kinds, unescapedKinds kind
	isTraced              bool
	unescaper             unescaper
	simplified            view
	last                  reading
	lastText              string // the text in that reading
}

var readers = sync.Pool{New: func() any { return new(reader) }}

func newReader(text string, isTraced bool) *reader {
	r := readers.Get().(*reader)
	r.text, r.kinds, r.isTraced = text, kindsIn(text), isTraced
	r.unescapedText, r.unescapedKinds = text, r.kinds
	r.unescaper.reset(text, isTraced)
	if r.kinds&opener != 0 {
		r.unescapedText = r.unescaper.read(text, isTraced)
		r.unescapedKinds = kindsIn(r.unescapedText)
	}
	return r
}

// close ends the life of every text that the reader has returned.
func (r *reader) close() { readers.Put(r) }

// read returns the text in a reading. It is valid until the next read.
func (r *reader) read(as reading) string {
	text, kinds := r.unescapedText, r.unescapedKinds
	if as.drops == asWritten {
		text, kinds = r.text, r.kinds
	}
	r.last = as
	r.simplified.reset(text, r.isTraced)
	changes := kinds & as.changes()
	if changes&blank != 0 && !r.isTraced { // blanks are many, and quicker to drop all at once
		as.simplify(&r.simplified, changes&^blank)
		r.lastText = r.simplified.finishWithout(' ')
	} else {
		as.simplify(&r.simplified, changes)
		r.lastText = r.simplified.finish()
	}
	return r.lastText
}

// needs reports whether a reading can find anything in the text that the others do not.
func (r *reader) needs(as reading) bool {
	return as.drops != asWritten || r.kinds&(opener|invisible|nonASCII) != 0
}

// traceToText takes a part of what the last reading was made from, and returns the part of the text that it stands for.
func (r *reader) traceToText(part span) span {
	if r.last.drops == asWritten {
		return part
	}
	return r.unescaper.trace(part)
}

// of returns a spelling in the reading, as a key has it.
func (as reading) of(spelling string) string {
	r := newReader(spelling, false)
	defer r.close()
	return as.foldedCopy(r.read(as))
}

func (as reading) foldedCopy(read string) string {
	text := []byte(read)
	for i, b := range text {
		text[i] = as.folded(b)
	}
	return textutil.View(text)
}

// folded returns a byte as a key has it.
func (as reading) folded(b byte) byte {
	if as.anyCase {
		return upperASCII(b)
	}
	return b
}

// changes returns the kinds of byte that the reading may change.
func (as reading) changes() kind {
	if as.drops == asWritten && !as.anyCase {
		return 0
	}
	return as.drops | nonASCII
}

// simplify edits a view at each byte of some kinds.
func (as reading) simplify(v *view, changes kind) {
	if changes == 0 {
		return
	}
	text := v.source
	for at := indexOfKind(text, 0, changes); at < len(text); {
		with, size := as.next(text, at)
		if with != text[at:at+size] {
			v.replace(span{at, at + size}, with)
		}
		at = indexOfKind(text, at+size, changes)
	}
}

// next returns what stands in the reading for some bytes at an offset, and how many they are.
func (as reading) next(text string, at int) (with string, size int) {
	if text[at] < utf8.RuneSelf {
		return "", as.droppedASCII(text[at:])
	}
	c, size := firstCharacter(text[at:])
	switch {
	case c.kind&as.drops != 0:
		return "", size
	case !as.anyCase:
		return c.text, size
	case c.text == dotAbove && at > 0 && upperASCII(text[at-1]) == 'I':
		return "", size
	}
	return c.folded, size
}

// droppedASCII counts the bytes that open a text and are left out.
func (as reading) droppedASCII(text string) (size int) {
	// An event stream puts this before each line of a value.
	const field = "data:"
	joins, hasLineBreak := as.drops&joined == joined, false
	for size < len(text) {
		switch b := text[size]; {
		case kindOf[b]&as.drops != 0:
			hasLineBreak = hasLineBreak || b == '\n' || b == '\r'
			size++
		case joins && text[size-1] == '\\' && strings.IndexByte(controlLetters, b) >= 0:
			hasLineBreak = true
			size++
		case joins && hasLineBreak && len(text)-size >= len(field) && strings.EqualFold(text[size:size+len(field)], field):
			size += len(field)
		default:
			return size
		}
	}
	return size
}
