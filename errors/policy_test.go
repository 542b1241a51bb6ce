package errors_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/errors"
)

func TestEveryCodeHasOneRow(t *testing.T) {
	for _, p := range errors.Policies() {
		if p.Code.Policy() != p {
			t.Errorf("%s has two rows", p.Code)
		}
	}
}

func TestManualHasThePolicyTable(t *testing.T) {
	const path, begin, end = "../docs/verdicts.md", "<!-- Generated from errors/policy.go by `go generate ./errors`. -->\n", "<!-- End of the generated table. -->\n"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	before, _, _ := strings.Cut(string(page), begin)
	_, after, _ := strings.Cut(string(page), end)
	var table strings.Builder
	table.WriteString("\n| Code | Verdict | Meaning |\n|---|---|---|\n")
	for _, p := range errors.Policies() {
		fmt.Fprintf(&table, "| `%s` | %s | %s |\n", p.Code, p.Verdict, p.Meaning)
	}
	golden(t, path, before+begin+table.String()+"\n"+end+after)
}
