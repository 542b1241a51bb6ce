package redact

// Work is counted in comparisons of one byte.
const (
	// workPerByte is out of reach unless a secret repeats itself, or many are alike.
	// Where the work runs out would otherwise tell a caller how much of a secret it has guessed.
	workPerByte = 48
	// baseWork lets a short text be as dense in near matches as it likes.
	baseWork = 1 << 18
	// matchWork is the cost of tracing and judging a match.
	matchWork = 16
)

// A budget keeps the time of a search in proportion to its text, since a caller may choose both that and the values.
type budget struct{ spent, allowed int64 }

func (b *budget) allow(text string) { b.allowed += int64(len(text)) * workPerByte }

func (b *budget) spend(work int) { b.spent += int64(work) }

func (b *budget) isSpent() bool { return b.spent > baseWork+b.allowed }
