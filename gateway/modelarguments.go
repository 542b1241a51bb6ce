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
func (a *admission) prepareModelArguments() (equal [][16]byte) {
	text := a.request.modelArguments()
	if a.origin != newCall || text == "" {
		return nil
	}
	whole, err := schema.ReadArguments(text)
	if err != nil { // the schema may have dropped the bad part, so the call goes on under its own arguments
		return nil
	}
	written := cmp.Or(a.defaults().WithoutDefaults(whole).Certain, &whole)
	a.draft.ModelKey = a.storeKeys.Own().ByArguments("", "", a.draft.Tool, idempotency.AsWritten(written.Digest))
	if len(a.tool.Identity) > 0 { // it may name a computed value, such as the day, as a part of the job
		return nil
	}
	for _, digest := range written.EqualDigests() {
		equal = append(equal, idempotency.AsWritten(digest))
	}
	return equal
}
