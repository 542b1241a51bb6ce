package idempotency

import (
	"slices"

	"github.com/toolgate/toolgate/ledger"
)

// MaxInline is the size past which a store keeps a call's arguments or result apart from its record, so that no other
// call waits while they are written or read. A decision sees such a payload without its text.
const MaxInline = 256 << 10

// TextID names a text that is stored apart. It goes when its call is erased or removed.
type TextID struct {
	Call   RawID
	Digest ledger.Digest
}

func textID(call string, payload *ledger.Payload) TextID {
	raw, _ := ParseID(call)
	return TextID{raw, payload.Digest}
}

// LargeText is a text to store apart.
type LargeText struct {
	TextID
	Text string
}

// LargeTexts returns what a store should write before the change. It then runs the decision again, and calls SetApart.
func (c *Change) LargeTexts() (texts []LargeText) {
	for _, call := range c.Calls {
		for _, payload := range [...]*ledger.Payload{&call.Arguments, &call.Result} {
			if len(payload.Text) > MaxInline {
				texts = append(texts, LargeText{textID(call.ID, payload), payload.Text})
			}
		}
	}
	return texts
}

// SetApart takes the texts that have been stored out of the change, and leaves the decision's own values as they were.
func (c *Change) SetApart(stored []LargeText) {
	if len(stored) == 0 {
		return
	}
	setApart := func(call string, payloads ...*ledger.Payload) {
		for _, payload := range payloads {
			id := textID(call, payload)
			if slices.ContainsFunc(stored, func(text LargeText) bool { return text.TextID == id }) {
				payload.Text, payload.Apart = "", payload.Size()
			}
		}
	}
	c.Calls, c.Entries = slices.Clone(c.Calls), slices.Clone(c.Entries)
	for i, call := range c.Calls {
		brief := *call
		setApart(brief.ID, &brief.Arguments, &brief.Result)
		c.Calls[i] = &brief
	}
	for i := range c.Entries {
		entry := &c.Entries[i]
		setApart(entry.Call, &entry.Arguments, &entry.Result)
	}
}

// Unread is how many bytes of the call's texts are stored apart, and have not been read.
func (c *Call) Unread() int { return c.Arguments.Apart + c.Result.Apart }

// WithTextsOf returns the call with those of its unread texts that another version of it has at hand.
func (c *Call) WithTextsOf(other *Call) *Call {
	if c.Unread() == 0 {
		return c
	}
	whole := *c
	if c.Arguments.Apart > 0 && c.Arguments.Digest == other.Arguments.Digest {
		whole.Arguments = other.Arguments
	}
	if c.Result.Apart > 0 && c.Result.Digest == other.Result.Digest {
		whole.Result = other.Result
	}
	return &whole
}

// Brief returns the call without its large texts, for whoever keeps it long and does not need them.
func (c *Call) Brief() *Call {
	if len(c.Arguments.Text) <= MaxInline && len(c.Result.Text) <= MaxInline {
		return c
	}
	change := Change{Calls: []*Call{c}}
	change.SetApart(change.LargeTexts())
	return change.Calls[0]
}

// TextReader reads a text of a known size that is stored apart. It returns less if the text has been erased.
type TextReader func(id TextID, size int) (string, error)

// Call returns the call with all its texts.
func (read TextReader) Call(c *Call) (*Call, error) {
	if c.Unread() == 0 {
		return c, nil
	}
	whole := *c
	return &whole, read.fill(c.ID, &whole.Arguments, &whole.Result)
}

// Calls reads the texts of a page of calls, in place.
func (read TextReader) Calls(calls []*Call) (err error) {
	for i := 0; i < len(calls) && err == nil; i++ {
		calls[i], err = read.Call(calls[i])
	}
	return err
}

// Entries reads the texts of a page of entries, in place.
func (read TextReader) Entries(entries []ledger.Entry) (err error) {
	for i := 0; i < len(entries) && err == nil; i++ {
		err = read.fill(entries[i].Call, &entries[i].Arguments, &entries[i].Result)
	}
	return err
}

func (read TextReader) fill(call string, payloads ...*ledger.Payload) error {
	for _, payload := range payloads {
		if payload.Apart == 0 {
			continue
		}
		text, err := read(textID(call, payload), payload.Apart)
		switch {
		case err != nil:
			return err
		case len(text) == payload.Apart:
			payload.Text, payload.Apart = text, 0
		default: // it was erased after its record was read
			*payload = ledger.Payload{Digest: payload.Digest}
		}
	}
	return nil
}
