package tools_test

import "testing"

func TestAnIntegerIsSentAsDigits(t *testing.T) {
	tool := withSchema(t, searchSchema)
	for text, want := range map[string]string{
		`{"count":5.0,"rate":5.0,"other":5.0}`:      `{"count":5,"rate":5.0,"other":5.0}`,
		`{"limit":1e3,"count":-1.50E2}`:             `{"limit":1000,"count":-150}`,
		`{"filter":{"not":{"min":-0.0}}}`:           `{"filter":{"not":{"min":0}}}`,
		`{"count":9007199254740993.0,"limit":1e20}`: `{"count":9007199254740993,"limit":1e20}`,
		`{"count":"5.0"}`:                           `{"count":5}`,
	} {
		given := read(t, text)
		checked, err := tool.Check(given)
		equal(t, err, nil)
		equal(t, string(checked.Text), want)
		equal(t, checked.Digest, read(t, want).Digest)
		equal(t, checked.Repairs[len(checked.Repairs)-1], "wrote integers as plain digits")
	}
	_, err := tool.Check(read(t, `{"count":5.5}`))
	fails(t, err, "must be an integer")
}
