package redact

import (
	"iter"
	"sort"

	"github.com/toolgate/toolgate/errors/internal/textutil"
)

// A span is the bytes of a text from start up to end.
type span struct{ start, end int }

// A view is a text with some of its parts replaced, which can say where each of its bytes came from.
type view struct {
	source string
	// written stands for source[:done]. The rest of the source has yet to be copied.
	written []byte
	done    int
	// edits are in order. They are kept only if isTraced, since most texts hold nothing to trace.
	edits    []edit
	isTraced bool
}

// An edit says that size bytes at an offset of a view stand for source[from:to]. There may be millions, so it is small.
type edit struct{ at, size, from, to int32 }

// reset starts a view of another text, in the same memory.
func (v *view) reset(source string, isTraced bool) {
	v.source, v.done, v.isTraced = source, 0, isTraced
	v.written, v.edits = v.written[:0], v.edits[:0]
}

// copyUpTo leaves the source as it is up to an offset.
func (v *view) copyUpTo(end int) {
	v.written = append(v.written, v.source[v.done:end]...)
	v.done = end
}

// replace writes other bytes for a part of the source that has yet to be copied.
func (v *view) replace(part span, with string) {
	v.copyUpTo(part.start)
	v.done = part.end
	v.write(with, part.start)
}

// replaceEnd replaces all that was written from an offset on.
func (v *view) replaceEnd(at int, with string) {
	kept := len(v.edits)
	for kept > 0 && int(v.edits[kept-1].at) > at {
		kept--
	}
	from := at
	if kept > 0 {
		last := v.edits[kept-1]
		from = last.sourceOf(at).start
		if int(last.at) == at {
			kept--
		}
	}
	v.written, v.edits = v.written[:at], v.edits[:kept]
	v.write(with, from)
}

// write adds what source[from:done] stands for.
func (v *view) write(with string, from int) {
	if v.isTraced {
		v.edits = append(v.edits, edit{int32(len(v.written)), int32(len(with)), int32(from), int32(v.done)})
	}
	v.written = append(v.written, with...)
}

// finish returns the view's text, which is valid until the next reset.
func (v *view) finish() string {
	if v.done == 0 {
		return v.source
	}
	v.copyUpTo(len(v.source))
	return textutil.View(v.written)
}

// finishWithout is finish, less every instance of a byte. The view can't be traced afterwards.
func (v *view) finishWithout(dropped byte) string {
	v.copyUpTo(len(v.source))
	written, size := v.written, 0
	for _, b := range written {
		written[size] = b
		if b != dropped {
			size++
		}
	}
	return textutil.View(written[:size])
}

// trace returns the part of the source that a part of the view stands for.
func (v *view) trace(part span) span {
	return span{v.sourceOf(part.start).start, v.sourceOf(part.end - 1).end}
}

// omissions yields each offset inside a part of the view at which some of the source is left out, and what that is.
func (v *view) omissions(part span) iter.Seq2[int, span] {
	return func(yield func(int, span) bool) {
		for _, e := range v.edits[v.firstEditAfter(part.start):] {
			if int(e.at) >= part.end || e.size == 0 && !yield(int(e.at), span{int(e.from), int(e.to)}) {
				return
			}
		}
	}
}

// splitsEdit reports whether the bytes on both sides of an offset stand for the same part of the source.
func (v *view) splitsEdit(offset int) bool {
	return offset > 0 && v.sourceOf(offset-1) == v.sourceOf(offset)
}

func (v *view) firstEditAfter(offset int) int {
	return sort.Search(len(v.edits), func(i int) bool { return int(v.edits[i].at) > offset })
}

func (v *view) sourceOf(offset int) span {
	later := v.firstEditAfter(offset)
	if later == 0 {
		return span{offset, offset + 1}
	}
	return v.edits[later-1].sourceOf(offset)
}

// sourceOf traces a byte that lies in the edit, or between it and the next.
func (e edit) sourceOf(offset int) span {
	past := offset - int(e.at+e.size)
	if past < 0 {
		return span{int(e.from), int(e.to)}
	}
	return span{int(e.to) + past, int(e.to) + past + 1}
}
