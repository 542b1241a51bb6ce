package redact

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// form is one way to write a secret.
type form struct {
	text string
	// isStart means that it only opens a secret. All that follows it is taken for the rest.
	isStart bool
	// short is set if the form counts only as a word.
	short *shortValue
}

// sortedForms are in the order of their texts, so that those with a common start are compared as one.
type sortedForms []form

func (forms sortedForms) with(f form) sortedForms {
	i, _ := slices.BinarySearchFunc(forms, f, func(a, b form) int { return cmp.Compare(a.text, b.text) })
	if i < len(forms) && forms[i] == f {
		return forms
	}
	return slices.Insert(forms, i, f)
}

// goingOnWith returns the range of the forms that have a piece at a depth. They must all agree before it.
func (forms sortedForms) goingOnWith(piece []byte, depth int) (from, to int) {
	to = len(forms)
	for i, b := range piece {
		from += forms[from:to].countBelow(int(b), depth+i)
		to = from + forms[from:to].countBelow(int(b)+1, depth+i)
	}
	return from, to
}

// countBelow counts the forms that end before a depth, or have a lower byte there.
func (forms sortedForms) countBelow(b, depth int) int {
	low, high := 0, len(forms)
	for low < high {
		middle := (low + high) / 2
		if text := forms[middle].text; len(text) <= depth || int(text[depth]) < b {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

// sharedRun counts the bytes that open the text, need no decoding, and are next in every form.
func (forms sortedForms) sharedRun(text string, depth int, r reading) int {
	first, last := forms[0].text[depth:], forms[len(forms)-1].text[depth:]
	size := min(len(text), len(first), len(last))
	for i := range size {
		b := text[i]
		if r.anyCase {
			b = foldASCII(b)
		}
		needsDecoding := opensEscape[b] && r.opener != verbatim || r.anyCase && b >= utf8.RuneSelf
		if b != first[i] || b != last[i] || needsDecoding {
			return i
		}
	}
	return size
}

// folded writes each letter of a text in one of its cases, always the same.
func folded(text string) string {
	var out strings.Builder
	for text != "" {
		character := firstCharacter(text)
		out.Write(foldCharacter([]byte(character)))
		text = text[len(character):]
	}
	return out.String()
}

// foldCharacter overwrites a character with the lowest of its cases.
func foldCharacter(character []byte) []byte {
	if len(character) == 1 {
		character[0] = foldASCII(character[0])
		return character
	}
	r, _ := utf8.DecodeRune(character)
	lowest := r
	for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
		lowest = min(lowest, other)
	}
	return utf8.AppendRune(character[:0], lowest)
}

func foldASCII(b byte) byte {
	if 'a' <= b && b <= 'z' {
		return b - 'a' + 'A'
	}
	return b
}
