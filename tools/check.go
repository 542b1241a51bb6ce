package tools

import (
	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/tools/schema"
)

// Check makes arguments fit for the tool. An error is a *schema.ArgumentError, and comes with a unchanged.
func (t *Tool) Check(a schema.Arguments) (schema.Arguments, error) {
	checked, err := t.takeOutHidden(a)
	if err == nil {
		checked, err = t.input.Check(checked, t.originalNames())
	}
	if err == nil {
		err = t.checkIdentitySpelling(checked.Tree())
	}
	if err != nil {
		return a, err
	}
	return checked, nil
}

// Defaults returns the schema that states a function's defaults. It is nil for any other tool.
// A program fills those in, so they change when its code does, though the job is the same.
func (t *Tool) Defaults() *schema.Schema {
	if t.Function == nil {
		return nil
	}
	return t.input
}

// CheckOutput returns a warning if a result breaks the tool's output schema. The call is still a success.
func (t *Tool) CheckOutput(result string) (warning string) { return t.output.CheckOutput(result) }

// SchemaFault says why the input schema can't be compiled, in which case it is shown to models but
// only the upstream enforces it. It is nil for every schema that an operator wrote.
func (t *Tool) SchemaFault() error { return asSettingError(t.input.Fault()) }

// OutputFault says why the output schema can't be compiled.
func (t *Tool) OutputFault() error { return asSettingError(t.output.Fault()) }

func asSettingError(err error) error {
	if keyword, ok := errors.AsType[*schema.KeywordError](err); ok {
		return Under(keyword, keyword.Path...)
	}
	return err
}
