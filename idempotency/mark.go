package idempotency

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/toolgate/toolgate/errors"
)

// Mark is a digest under which calls are found. The zero Mark is absent.
// Marks are stored, so how they are made is part of the store's format.
type Mark [16]byte

// IsZero reports whether the mark is absent.
func (m Mark) IsZero() bool { return m == Mark{} }

func newMark(kind byte, base Mark, parts ...string) Mark {
	text := append(append(make([]byte, 0, 192), kind), base[:]...)
	for _, part := range parts {
		text = append(binary.AppendUvarint(text, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(text)
	return Mark(sum[:len(Mark{})])
}

// KeyMark finds the calls made under an agent's key.
func KeyMark(agent, key string) Mark { return newMark('k', Mark{}, agent, key) }

// ArgumentsMark is equal for an agent's calls to one tool with arguments of one digest.
func ArgumentsMark(agent, tool string, digest [16]byte) Mark {
	return newMark('a', digest, agent, tool)
}

// QuoteMark finds the refusals whose message may quote a call's result.
func QuoteMark(id string) Mark { return newMark('q', Mark{}, id) }

// ToolCallMark finds the calls that a model's id stood for in a run.
func ToolCallMark(agent, run, id string) Mark { return newMark('t', Mark{}, agent, run, id) }

// twinMark is what the call shares with its twins.
func (c *Call) twinMark() Mark {
	if c.Identity.IsZero() {
		return c.Same
	}
	return c.Identity
}

func (c *Call) effectMark() Mark  { return newMark('e', c.twinMark(), c.Run) }
func (c *Call) successMark() Mark { return newMark('i', c.Identity) }
func (c *Call) repeatMark() Mark  { return newMark('r', c.twinMark(), c.RepeatOf) }
func (c *Call) sentMark() Mark    { return newMark('s', Mark{}, c.Agent, c.Run) }
func (c *Call) batchMark() Mark   { return newMark('b', Mark{}, c.Batch) }

// marks lists each way to find a call: when the call bears the mark, and how the mark is made.
var marks = []struct {
	borne func(*Call) bool
	mark  func(*Call) Mark
}{
	{
		func(c *Call) bool { return c.Key != "" && (c.Status != errors.Refused || c.Bound) },
		func(c *Call) Mark { return KeyMark(c.Agent, c.Key) },
	},
	{
		func(c *Call) bool { return c.ToolCallID != "" },
		func(c *Call) Mark { return ToolCallMark(c.Agent, c.Run, c.ToolCallID) },
	},
	{
		func(c *Call) bool { return c.Code == errors.Duplicate },
		func(c *Call) Mark { return QuoteMark(c.Twin) },
	},
	{func(c *Call) bool { return c.sentWrite() }, (*Call).sentMark},
	{func(c *Call) bool { return c.sentWrite() && c.Batch != "" }, (*Call).batchMark},
	{func(c *Call) bool { return !c.Twinless && c.RepeatOf != "" && c.Status != errors.Refused }, (*Call).repeatMark},
	{func(c *Call) bool { return !c.Twinless && c.identifiedSuccess() }, (*Call).successMark},
	{func(c *Call) bool { return !c.Twinless && c.TookEffect() && !c.identifiedSuccess() }, (*Call).effectMark},
}

func (c *Call) sentWrite() bool { return !c.Sent.IsZero() && c.Effect != errors.Read }

func (c *Call) identifiedSuccess() bool { return !c.Identity.IsZero() && c.Status == errors.Succeeded }

// AppendMarks appends the marks that the call bears and its previous version, which may be nil, did not.
func (c *Call) AppendMarks(gained []Mark, previous *Call) []Mark {
	for _, m := range marks {
		if m.borne(c) && (previous == nil || !m.borne(previous)) {
			gained = append(gained, m.mark(c))
		}
	}
	return gained
}

// PossibleMarks returns every mark that any version of the call can have borne.
func (c *Call) PossibleMarks() []Mark {
	possible := make([]Mark, len(marks))
	for i, m := range marks {
		possible[i] = m.mark(c)
	}
	return possible
}
