package mcptool

import (
	"bytes"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/jsontree"
)

// maxParts bounds a result's blocks, members and members of _meta together. Each is later decoded apart,
// which takes far more memory than the three bytes that can spell it.
const maxParts = 500_000

func checkWidth(result jsontext.Value) error {
	if bytes.Count(result, []byte(",")) < maxParts { // spares nearly every result a second reading
		return nil
	}
	holdsParts := func(name string, depth int) bool {
		return depth == 0 || depth == 1 && (name == "content" || name == "_meta")
	}
	limits := jsontree.Options{MaxDepth: jsontree.MaxDepth, MaxValues: maxParts, Lenient: true, Open: holdsParts}
	if _, err := limits.Parse(string(result)); errors.Is(err, jsontree.ErrTooMany) {
		return errors.Fail(errors.TooLarge, errors.Unclear, fmt.Sprintf("its answer has over %d blocks and members", maxParts))
	}
	return nil
}
