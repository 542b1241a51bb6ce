package ledger_test

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"github.com/toolgate/toolgate/ledger"
)

func chain(name string, n int) []ledger.Entry {
	head, entries := ledger.Head{Chain: name}, make([]ledger.Entry, n)
	for i := range entries {
		entries[i] = refund(i + 1)
		head.Seal(&entries[i], noon)
	}
	return entries
}

// then returns e sealed after an entry.
func then(last, e ledger.Entry) []ledger.Entry {
	head := last.Head()
	head.Seal(&e, noon)
	return []ledger.Entry{e}
}

func export(parts ...[]ledger.Entry) string {
	var text []byte
	for _, e := range slices.Concat(parts...) {
		text = append(ledger.AppendJSON(text, &e), '\n')
	}
	return string(text)
}

func savedForms(text string) map[string]string {
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return map[string]string{
		"as written": text, "CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "BOM": "\ufeff" + text, "UTF-16": wide,
		"no last newline": strings.TrimSpace(text), "blank lines": strings.ReplaceAll(text, "\n", "\n\n"),
	}
}

func TestIntactLedgers(t *testing.T) {
	a, b := chain("a", 4), chain("b", 3)
	erased := slices.Clone(a)
	erased[1].Arguments.Erase()
	erased[1].Result.Erase()
	vouch := func(last ledger.Entry) []ledger.Entry { return then(a[3], ledger.PrunedThrough(last.Head())) }
	for name, c := range map[string]struct {
		text                                      string
		checkpoint                                []ledger.Head
		entries, erased, pruned, chains, outdated int
	}{
		"empty":                 {},
		"interleaved":           {export(a[:1], b[:2], a[1:], b[2:]), []ledger.Head{a[3].Head(), b[0].Head(), a[1].Head(), {Chain: "new"}}, 7, 0, 0, 2, 0},
		"erased":                {export(erased), nil, 4, 2, 0, 1, 0},
		"pruned":                {export(a[2:], vouch(a[1])), []ledger.Head{a[0].Head(), a[1].Head()}, 3, 0, 2, 1, 1},
		"pruned during export":  {export(a, vouch(a[1])), nil, 5, 0, 0, 1, 0},
		"pruned by another":     {export(a, vouch(b[0]), b[1:]), nil, 7, 0, 1, 2, 0},
		"a whole chain, pruned": {export(a, vouch(b[2])), []ledger.Head{b[2].Head()}, 5, 0, 3, 2, 0},
	} {
		for form, text := range savedForms(c.text) {
			s, err := ledger.VerifyExport(strings.NewReader(text), c.checkpoint)
			got := [...]int{s.Entries, s.Erased, int(s.Pruned), len(s.Heads), len(s.Outdated)}
			if err != nil || got != [...]int{c.entries, c.erased, c.pruned, c.chains, c.outdated} {
				t.Errorf("%s, %s: got %v, %v", name, form, got, err)
			}
		}
	}
}

func TestAlteredLedgers(t *testing.T) {
	a, b := chain("a", 4), chain("b", 1)
	forged := then(a[0], refund(99))
	second := func(old, with string) string { return export(a[:1]) + strings.Replace(export(a[1:]), old, with, 1) }
	for name, c := range map[string]struct {
		text       string
		checkpoint []ledger.Head
		want       string
	}{
		"edited field":     {second("refund", "rebate"), nil, `line 2: entry 2 of chain "a" was changed`},
		"edited payload":   {second("993", "992"), nil, `line 2: entry 2 of chain "a" was changed: the text of arguments`},
		"added payload":    {second("{", `{"detail":"x",`), nil, `line 2: entry 2 of chain "a" was changed: the text of detail`},
		"salt left behind": {second(`"result":{"refunded":true},`, ""), nil, `line 2: entry 2 of chain "a" was changed: the text of result`},
		"short salt":       {second(`_salt":"`, `_salt":"0`), nil, "line 2 is not an entry: arguments_salt"},
		"finer time":       {second("000Z", "0001Z"), nil, "line 2 is not an entry: time"},
		"unknown field":    {second("{", `{"approved":true,`), nil, `line 2 is not an entry: it has an unknown field, "approved"`},
		"repeated field":   {second("{", `{"tool":"rebate",`), nil, "line 2 is not an entry: it repeats"},
		"field in 2 forms": {second("{", `{"result_text":"1",`), nil, "line 2 is not an entry: it repeats"},
		"joined lines":     {second("\n", ""), nil, "line 2 is not an entry: something follows"},
		"cut line":         {export(a)[:len(export(a))-9], nil, "line 4 is not an entry"},
		"no number":        {"{}", nil, "line 1 is not an entry: it has no number"},
		"CSV":              {"seq,time\n", nil, "line 1 is not an entry: it is not a JSON object"},
		"removed":          {export(a[:1], a[2:]), nil, `line 2: entry 3 of chain "a" comes after entry 1`},
		"swapped":          {export(a[1:2], a[:1]), nil, `line 2: entry 1 of chain "a" is repeated or out of order`},
		"repeated":         {export(a, a[3:]), nil, `line 5: entry 4 of chain "a" is repeated`},
		"replaced":         {export(a[:1], forged, a[2:]), nil, `line 3: entry 3 of chain "a" does not link`},
		"rewritten":        {export(a[:1], forged), []ledger.Head{a[1].Head()}, `line 2: entry 2 of chain "a" differs from the checkpoint`},
		"start removed":    {export(a[1:]), nil, `line 1: entry 2 of chain "a" is the first`},
		"more than pruned": {export(a[2:], then(a[3], ledger.PrunedThrough(a[0].Head()))), nil, `line 1: entry 3 of chain "a" is the first`},
		"wrong voucher":    {export(a[2:], then(a[3], ledger.PrunedThrough(forged[0].Head()))), nil, `line 1: entry 3 of chain "a" is the first`},
		"end removed":      {export(a[:2]), []ledger.Head{a[3].Head()}, `entry 3 of chain "a" is missing`},
		"chain removed":    {export(a), []ledger.Head{b[0].Head()}, `entry 1 of chain "b" is missing`},
	} {
		_, err := ledger.VerifyExport(strings.NewReader(c.text), c.checkpoint)
		if fault, ok := errors.AsType[*ledger.Fault](err); !ok || !strings.HasPrefix(fault.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", name, err, c.want)
		}
	}
}

func TestAFailedReadIsNoFault(t *testing.T) {
	broken := errors.New("broken")
	_, err := ledger.VerifyExport(io.MultiReader(strings.NewReader(export(chain("a", 2))[:900]), iotest.ErrReader(broken)), nil)
	if !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkVerifyExport(b *testing.B) {
	const n = 20_000
	text := export(chain("a", n))
	for b.Loop() {
		if _, err := ledger.VerifyExport(strings.NewReader(text), nil); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(n*b.N)/b.Elapsed().Seconds(), "entries/s")
}

func BenchmarkAppendJSON(b *testing.B) {
	e, line := chain("a", 1)[0], []byte(nil)
	for b.Loop() {
		line = ledger.AppendJSON(line[:0], &e)
	}
}
