package gateway

import (
	"cmp"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/tools/schema"
)

const maxModelArguments = 128 << 10 // bytes

// modelArguments returns a function's arguments as the model wrote them, if its program says.
func (r *Request) modelArguments() string {
	if r.function == nil {
		return ""
	}
	return r.function.modelArguments
}

// prepareModelArguments notes them in a new call's record, and returns the digests that they add to the equal ones.
// It takes the real arguments without their defaults.
func (a *admission) prepareModelArguments(bare *schema.Arguments) (equal [][16]byte) {
	text := a.request.modelArguments()
	if a.origin != newCall || text == "" {
		return nil
	}
	written, err := schema.ReadArguments(text)
	if err != nil { // the schema may have mended the bad part, so the call goes on under its own arguments
		return nil
	}
	exact := idempotency.AsWritten(written.Digest)
	a.draft.ModelKey = a.storeKeys.Own().ByArguments("", "", a.draft.Tool, exact)
	if len(a.tool.Identity) > 0 { // it may name a computed value, such as the day, as a part of the job
		return nil
	}
	equal = append(equal, exact)
	// A retry may spell out a default. The tool's own may differ from the function's, and the real arguments show if so.
	names := bare.NamesDigest()
	for _, digest := range cmp.Or(a.defaults().WithoutDefaults(written).Certain, &written).EqualDigests() {
		equal = append(equal, idempotency.AsWritten(digest, string(names[:])))
	}
	return equal
}
