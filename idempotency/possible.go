package idempotency

// PossibleMarks returns every mark that any version of the call can have borne.
func (c *Call) PossibleMarks() []Mark {
	possible := make([]Mark, len(marks))
	for i, m := range marks {
		possible[i] = m.mark(c)
	}
	return possible
}
