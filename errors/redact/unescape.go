package redact

import (
	"unicode/utf16"
	"unicode/utf8"

	"github.com/toolgate/toolgate/errors/internal/textutil"
)

// noEscape stands for the offset of an open escape where there is none.
const noEscape = -1

// An unescaper undoes escapes of every kind, in any order and to any depth, in one pass.
//
// It copies the text, and replaces an escape as soon as the copy ends in a whole one. What it puts there may open
// or complete another: `%5Cu00e9` becomes `\`, then `\u00e9`, then é. Each step shortens the copy, so the time is linear.
// It also undoes what only looks like an escape. That hides nothing, since a secret is read in the same way.
type unescaper struct {
	view
	// high is the first half of a surrogate pair, and highAt is where the copy holds its place.
	high   rune
	highAt span
	// spelledEnd is the end of the last backslash that was written as a number, as in `\u005c`.
	spelledEnd int
}

// read returns the text without its escapes. Those such as `\n` and `\"` are left to a reading.
func (u *unescaper) read(text string, isTraced bool) string {
	u.reset(text, isTraced)
	u.high, u.spelledEnd = 0, 0
	for next := indexOfKind(text, 0, opener); next < len(text); next = indexOfKind(text, u.done, opener) {
		u.copyUpTo(next + 1)
		u.follow(len(u.written) - 1)
	}
	return u.finish()
}

// follow copies bytes for as long as an escape is open.
func (u *unescaper) follow(open int) {
	for open != noEscape && u.done < len(u.source) {
		b := u.source[u.done]
		u.written = append(u.written, b)
		u.done++
		if kindOf[b]&opener != 0 {
			open = len(u.written) - 1
		} else {
			open = u.undo(open)
		}
	}
}

// undo replaces the escape at an offset if it is whole, and each that this completes. It returns the one left open.
func (u *unescaper) undo(open int) int {
	for open != noEscape && open < len(u.written)-1 {
		e := readEscape(textutil.View(u.written[open:]))
		switch e.state {
		case unfinished:
			return open
		case invalid:
			return noEscape
		}
		spellsBackslash := u.written[open] == '\\' && e.code == '\\'
		u.put(u.withItsBackslashes(open), e)
		if spellsBackslash {
			u.spelledEnd = len(u.written)
		} else if open < u.spelledEnd {
			u.spelledEnd = 0
		}
		open = lastOpener(textutil.View(u.written))
	}
	return open
}

// withItsBackslashes moves the start of an escape back over the backslashes that further layers of JSON have added.
// One that was written as a number belongs to the layer below.
func (u *unescaper) withItsBackslashes(start int) int {
	for start > 0 && start != u.spelledEnd && u.written[start] == '\\' && u.written[start-1] == '\\' {
		start--
	}
	return start
}

// put replaces the end of the copy with what an escape stands for.
func (u *unescaper) put(start int, e escape) {
	var buffer [utf8.UTFMax]byte
	switch e.state {
	case isText:
		u.replaceEnd(start, e.text)
	case isByte:
		u.replaceEnd(start, textutil.View(append(buffer[:0], byte(e.code))))
	case isCharacter:
		if u.high != 0 && start == u.highAt.end {
			if pair := utf16.DecodeRune(u.high, e.code); pair != utf8.RuneError {
				start, e.code = u.highAt.start, pair
			}
		}
		u.replaceEnd(start, textutil.View(utf8.AppendRune(buffer[:0], e.code)))
		if utf16.IsSurrogate(e.code) {
			u.high, u.highAt = e.code, span{start, len(u.written)}
		}
	}
}

// lastOpener finds the escape that the end of a text may be in.
func lastOpener(text string) int {
	for i := len(text) - 1; i >= max(0, len(text)-longestEscape) && text[i] < utf8.RuneSelf; i-- {
		if kindOf[text[i]]&opener != 0 {
			return i
		}
	}
	return noEscape
}
