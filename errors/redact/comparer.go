package redact

import (
	"strings"
	"unicode/utf8"
)

// Work is counted in comparisons of one plain byte.
const (
	// stepWork is the cost of decoding a character and choosing among forms by it.
	stepWork = 24
	// baseWork lets a short text be as dense in near matches as it likes.
	baseWork = 1 << 18
	// privateWorkPerByte is low, since a caller chooses both the values and the text.
	privateWorkPerByte = 64
	// sharedWorkPerByte is out of reach unless a secret repeats itself.
	// Where the work runs out would otherwise tell a caller how much of one it has guessed.
	sharedWorkPerByte = 2048
)

// A comparer compares forms with a text, for as long as it is allowed work.
type comparer struct {
	// work is what has been done, and allowed what may be on top of baseWork.
	work, allowed int64
	// hits are the forms that have matched since the last restart.
	hits []hit
	// met has the bit of each opener that a comparison has reached since then.
	met uint8
}

// A hit is a form, and how much of the text spells it.
type hit struct {
	form
	size int
}

// A reading is a way to take a text: which escapes are undone, and whether the forms are folded.
type reading struct {
	opener  byte
	anyCase bool
}

var openerBit = [256]uint8{'\\': 1, '%': 2, '&': 4, nested: 1 | 2 | 4}

func (c *comparer) allow(text string, workPerByte int64) { c.allowed += int64(len(text)) * workPerByte }

func (c *comparer) isSpent() bool { return c.work > baseWork+c.allowed }

func (c *comparer) restart() { c.hits, c.met = c.hits[:0], 0 }

// compare notes the forms that open the text, with any of their characters escaped.
func (c *comparer) compare(forms sortedForms, text string, r reading) {
	c.compareFrom(forms, 0, text, 0, r)
}

// compareFrom goes on with forms whose first depth bytes are spelled by text[:at].
func (c *comparer) compareFrom(forms sortedForms, depth int, text string, at int, r reading) {
	var buffer [utf8.UTFMax]byte
	for len(forms) > 0 && !c.isSpent() {
		run := forms.sharedRun(text[at:], depth, r)
		c.met |= openersIn(text[at : at+run])
		depth, at = depth+run, at+run
		c.work += int64(run) + stepWork
		if len(forms[0].text) == depth {
			c.hits = append(c.hits, hit{forms[0], at})
			forms = forms[1:]
			continue
		}
		if at == len(text) {
			return
		}
		isOpener := opensEscape[text[at]]
		if isOpener {
			c.met |= openerBit[text[at]]
		}
		meant, size := r.next(buffer[:0], text[at:])
		c.work += int64(size)
		from, to := forms.goingOnWith(meant, depth)
		if from == to && isOpener { // the secret may hold what looks like an escape
			meant, size = append(buffer[:0], text[at]), 1
			from, to = forms.goingOnWith(meant, depth)
		}
		if from == to {
			if at == 0 || r.opener != '\\' || !strings.HasPrefix(text[at:], `\\`) {
				return
			}
			added := doubledBackslashes(text[at:]) + 1 // further layers have doubled the secret's own
			at += added
			c.work += int64(added)
			continue
		}
		if isOpener && r.opener != verbatim { // the other forms may take it another way
			c.compareFrom(forms[:from], depth, text, at, r)
			c.compareFrom(forms[to:], depth, text, at, r)
		}
		forms, depth, at = forms[from:to], depth+len(meant), at+size
	}
}

// next appends what the start of the text stands for, and returns how many bytes that took.
func (r reading) next(out []byte, text string) (meant []byte, size int) {
	switch {
	case r.opener != verbatim:
		meant, size = unescape(out, text, r.opener)
	case r.anyCase:
		meant = append(out, firstCharacter(text)...)
		size = len(meant)
	default:
		return append(out, text[0]), 1
	}
	if r.anyCase {
		meant = foldCharacter(meant)
	}
	return meant, size
}
