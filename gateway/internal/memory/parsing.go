package memory

import (
	"context"

	"github.com/toolgate/toolgate/internal/jsontree"
	"github.com/toolgate/toolgate/tools/schema"
	"github.com/toolgate/toolgate/transcript"
)

// Parsed JSON takes memory by its values, up to 300 bytes for each, and a value can be spelt in two bytes.
// So JSON takes turns by its weight: the size of the densest text that costs as much. No text weighs more than its size.
const (
	// quickToParse is the weight up to which JSON is parsed without a turn.
	quickToParse = 8 << 10
	// lightJSON is the weight up to which it has a queue of its own, so that it never waits for heavy JSON.
	lightJSON = 128 << 10
	// These are the weights that each queue lets in at once.
	maxLightParsing = 2 * lightJSON
	maxHeavyParsing = 2 * jsontree.MaxValues
)

// Weigh returns a text's weight as JSON.
func Weigh(text string) int {
	if len(text) <= quickToParse {
		return len(text)
	}
	return min(len(text), max(len(text)/2, 2*jsontree.MostValues(text)))
}

// StartParsing waits until JSON of this weight may be parsed. Those ahead only compute, so the wait ends by itself.
// No turn may be asked for inside another.
func (b *Budget) StartParsing(agent string, weight int) (done func()) {
	return b.takeTurn(agent, weight, false)
}

// StartParsingFirst is StartParsing for a call that is claimed, which goes before its token's new ones.
func (b *Budget) StartParsingFirst(agent string, weight int) (done func()) {
	return b.takeTurn(agent, weight, true)
}

func (b *Budget) takeTurn(agent string, weight int, urgent bool) (done func()) {
	if weight <= quickToParse {
		return func() {}
	}
	queue := b.heavyParsing
	if weight <= lightJSON {
		queue = b.lightParsing
	}
	weight = min(weight, queue.Size())
	_ = queue.Take(context.Background(), agent, weight, urgent) // only its context could make it fail
	return func() { queue.Give(agent, weight) }
}

// Digest reads a call's arguments in its turn, for their digest alone.
func (b *Budget) Digest(agent, arguments string) [16]byte {
	defer b.StartParsing(agent, Weigh(arguments))()
	read, _ := schema.ReadArguments(arguments) // unreadable ones have a digest too
	return read.Digest
}

// StartParsing is StartParsingFirst for the room's token.
func (r *Room) StartParsing(weight int) (done func()) {
	return r.budget.StartParsingFirst(r.agent, weight)
}

// StartRepairing waits until a transcript with some messages may be held, which lasts while the store is read for it.
func (b *Budget) StartRepairing(ctx context.Context, agent string, messages []string) (done func(), err error) {
	values := 0
	for _, message := range messages {
		values += jsontree.MostValues(message)
	}
	values = min(values, transcript.MaxValues)
	if err := b.transcripts.Take(ctx, agent, values, false); err != nil {
		return nil, err
	}
	return func() { b.transcripts.Give(agent, values) }, nil
}
