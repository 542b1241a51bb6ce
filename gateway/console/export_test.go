package console

// PauseSearchesAtOnce makes a search by text show its progress after each step, as it does in a very large store.
func (c *Console) PauseSearchesAtOnce() { c.searchTime = 0 }
