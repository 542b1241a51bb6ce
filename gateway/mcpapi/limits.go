package mcpapi

import (
	"fmt"
	"math"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/jsontree"
	"github.com/toolgate/toolgate/internal/mcpwire"
)

// maxValues bounds the params of a request, or of a whole batch, apart from a tool's arguments.
// They are decoded into maps, which take far more memory than their text.
const maxValues = 10_000

func checkValues(messages []*mcpwire.Message) error {
	if len(messages) == 1 && !mayHoldTooMany(messages[0].Params) {
		return nil
	}
	left := maxValues
	for _, m := range messages {
		isDecoded := func(name string, depth int) bool {
			return m.Method != "tools/call" || depth != 1 || name != "arguments"
		}
		limits := jsontree.Options{MaxDepth: math.MaxInt, MaxValues: left, Lenient: true, Open: isDecoded}
		params, err := limits.Parse(string(m.Params))
		if errors.Is(err, jsontree.ErrTooMany) {
			return fmt.Errorf("params may hold %d values besides a tool's arguments", maxValues)
		}
		left -= params.Count()
	}
	return nil
}

// mayHoldTooMany spares nearly every request a second reading. A value takes at least two bytes.
func mayHoldTooMany(params []byte) bool {
	return len(params) > 2*maxValues && jsontree.MostValues(string(params)) > maxValues
}
