package tools

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/jsontree"
	"github.com/toolgate/toolgate/internal/spelling"
	"github.com/toolgate/toolgate/tools/schema"
)

// KeyFormat is the form of the key that an upstream is given.
type KeyFormat string

// The key formats.
const (
	IDKeys   KeyFormat = "id" // the call's id, and the default
	UUIDKeys KeyFormat = "uuid"
)

// Key returns the key that the upstream is given for a call. It is the same on every attempt and every node,
// so the way in which it is made must never change.
func (d *Definition) Key(callID string) string {
	if d.KeyFormat != UUIDKeys {
		return callID
	}
	sum := sha256.Sum256([]byte(callID))
	sum[6], sum[8] = sum[6]&0x0f|0x40, sum[8]&0x3f|0x80 // version 4, the only one that some APIs accept
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}

// hiddenArguments lists those that the gateway fills, and a model is never shown.
func (d *Definition) hiddenArguments() []string {
	names := slices.Sorted(maps.Keys(d.Fixed))
	if d.KeyArgument != "" {
		names = append(names, d.KeyArgument)
	}
	return names
}

// checkHidden refuses a misspelt name, which would leave the real argument to the model.
func (d *Definition) checkHidden() error {
	for _, name := range d.hiddenArguments() {
		value, fixed := d.Fixed[name]
		path := []string{"fixed", name}
		if !fixed {
			path = []string{"key_argument"}
		}
		switch {
		case fixed && name == d.KeyArgument:
			return Under(errors.New("is the key_argument too"), path...)
		case fixed && !value.IsValid():
			return Under(errors.New("has no value: give it one, or remove it"), path...)
		case slices.Contains(d.Identity, name):
			return Under(errors.New("is not a model's to give, so it can't be part of identity"), path...)
		}
		if err := d.checkArgumentName(name); err != nil {
			return Under(err, path...)
		}
	}
	return nil
}

// checkArgumentName reports a name that the input schema rules out, or that looks like a slip for one of its own.
func (d *Definition) checkArgumentName(name string) error {
	flat := d.flatInput()
	declared := slices.Concat(flat.Get("properties").Names(), d.placeholders())
	isSlip := slices.ContainsFunc(declared, func(own string) bool { return spelling.IsSlip(name, own) })
	if !slices.Contains(declared, name) && (isSlip || flat.Get("additionalProperties").Kind == 'f') {
		return fmt.Errorf("the input schema has no argument %q%s", name, spelling.DidYouMean(name, declared))
	}
	return nil
}

// flatInput is the input schema as it was written, with its parts merged.
func (d *Definition) flatInput() jsontree.Value {
	root, _ := jsontree.Parse(string(d.InputSchema))
	return schema.Flatten(root, root)
}

// takeOutHidden drops a key that the model made up, and refuses an argument that is fixed.
func (t *Tool) takeOutHidden(a schema.Arguments) (schema.Arguments, error) {
	if len(t.hidden) == 0 {
		return a, nil
	}
	for _, given := range a.Names() {
		// Many upstreams take Account, account[0] or accountId for account or account_id.
		root, _, _ := strings.Cut(given, "[")
		alike := func(name string) bool { return name == given || spelling.Alike(name, root) }
		i := slices.IndexFunc(t.hidden, alike)
		switch {
		case i < 0 || t.input.Declares(given):
		case t.hidden[i] == t.KeyArgument:
			a = a.Without(given, fmt.Sprintf("dropped %q, which the gateway fills", t.KeyArgument))
		default:
			fault := fmt.Sprintf("%.60q is set by the tool itself, so leave it out", given)
			return a, &schema.ArgumentError{Faults: []string{fault}}
		}
	}
	return a, nil
}

// SetExecutor gives the tool its executor, with whatever the definition adds to a request or takes from a reply.
func (t *Tool) SetExecutor(executor Executor) {
	t.Executor = executor
	if personal, ok := executor.(Personal); ok {
		t.Needs = personal.Needs()
	}
	if executor != nil && (len(t.hidden) > 0 || t.KeyFormat == UUIDKeys) {
		t.Executor = &filler{t.Executor, t}
	}
	if executor != nil && t.result != nil {
		t.Executor = &resultShaper{t.Executor, t}
	}
}

// filler is an executor that adds the fixed arguments and the key.
type filler struct {
	inner Executor
	tool  *Tool
}

// filledRequest holds a request with a stand-in for the key, since a call has no id yet when it is prepared.
type filledRequest struct {
	Request
	filler    *filler
	arguments jsontext.Value // as text, since a tree is too large to keep
}

func (f *filler) Prepare(text jsontext.Value) (Request, error) {
	arguments, err := jsontree.Parse(string(text))
	if err != nil {
		return nil, err
	}
	request, err := f.inner.Prepare(f.tool.fill(arguments, "<the call's key>"))
	if err != nil {
		return nil, err
	}
	return &filledRequest{request, f, text}, nil
}

// Filled returns a call's valid arguments with those that the gateway adds.
func (t *Tool) Filled(text jsontext.Value, callID string) jsontext.Value {
	if len(t.hidden) == 0 {
		return text
	}
	arguments, _ := jsontree.Parse(string(text))
	return t.fill(arguments, t.Key(callID))
}

func (t *Tool) fill(arguments jsontree.Value, key string) jsontext.Value {
	for _, name := range t.hidden {
		if value, fixed := t.Fixed[name]; fixed {
			arguments = arguments.With(name, jsontree.Value{Kind: value.Kind(), Raw: string(value)})
		} else {
			arguments = arguments.With(name, jsontree.String(key))
		}
	}
	return arguments.JSON()
}

func (r *filledRequest) Send(ctx context.Context, attempt Attempt) (Reply, error) {
	attempt.Call = r.filler.tool.Key(attempt.Call)
	if r.filler.tool.KeyArgument == "" {
		return r.Request.Send(ctx, attempt)
	}
	request, err := r.withKey(&attempt)
	if err != nil {
		return Reply{}, errors.Fail(errors.Internal, errors.Unsent, "its key does not fit its key_argument")
	}
	return request.Send(ctx, attempt)
}

func (r *filledRequest) withKey(attempt *Attempt) (Request, error) {
	defer attempt.startParsing(len(r.arguments))()
	arguments, _ := jsontree.Parse(string(r.arguments)) // Prepare has read them
	return r.filler.inner.Prepare(r.filler.tool.fill(arguments, attempt.Call))
}
