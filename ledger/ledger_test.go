package ledger_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/csv"
	"encoding/hex"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/toolgate/toolgate/ledger"
)

var noon = time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)

func refund(n int) ledger.Entry {
	return ledger.Entry{
		Kind: ledger.Ended, Actor: "support", Agent: "support", Call: fmt.Sprintf("c_%024d", n), Tool: "refund", Key: fmt.Sprint("return-", n),
		Status: "succeeded", SideEffect: "done", Next: "continue", Attempts: 1,
		Arguments: ledger.NewPayload(`{"order":9007199254740993,"note":"` + strings.Repeat("x", 160) + `"}`),
		Result:    ledger.NewPayload(`{"refunded":true}`),
	}
}

// TestPreimageIsAsDocumented spells out docs/storage.md, so a change of the format cannot pass unseen.
func TestPreimageIsAsDocumented(t *testing.T) {
	for user, tag := range map[string]string{"": "toolgate-ledger-1", "q": "toolgate-ledger-2"} {
		e := ledger.Entry{
			Kind: "b", Actor: "c", Agent: "d", Call: "e", Tool: "f", Run: "g", Key: "h", ToolCallID: "i",
			Status: "j", SideEffect: "k", Next: "l", Code: "m", ServedBy: "n", Action: "o", Reason: "p", User: user,
			Attempts: 3, Count: 4, Arguments: ledger.NewPayload("1"), Message: ledger.NewPayload("2"),
		}
		head := ledger.Head{Chain: "a", Seq: 1, Hash: ledger.Digest{7}}
		head.Seal(&e, time.Unix(0, 2999))

		preimage := hex.EncodeToString([]byte(tag)) + fmt.Sprintf("%016x%016x%016x%016x", 2, 2, 3, 4)
		for _, letter := range "abcdefghijklmnop" + user {
			preimage += fmt.Sprintf("00000001%x", letter)
		}
		absent := strings.Repeat("00", 32)
		preimage += e.Arguments.Digest.String() + absent + e.Message.Digest.String() + absent + "07" + absent[2:]
		data, _ := hex.DecodeString(preimage)
		if want := (ledger.Head{Chain: "a", Seq: 2, Hash: sha256.Sum256(data)}); head != want || e.Head() != want {
			t.Errorf("%s: the head is %v and the entry's %v, want %v", tag, head, e.Head(), want)
		}
	}
}

func TestSealAllocatesNothing(t *testing.T) {
	e, head := refund(1), ledger.Head{Chain: "a"}
	if n := testing.AllocsPerRun(10, func() { head.Seal(&e, noon) }); n != 0 {
		t.Errorf("it allocates %v times", n)
	}
}

// TestEveryFieldIsHashedAndExported uses reflection, so it fails when a field is added and forgotten.
func TestEveryFieldIsHashedAndExported(t *testing.T) {
	for field := range reflect.TypeFor[ledger.Entry]().Fields() {
		e := chain("a", 1)[0]
		switch v := reflect.ValueOf(&e).Elem().FieldByIndex(field.Index); p := v.Addr().Interface().(type) {
		case *time.Time:
			*p = p.Add(time.Microsecond)
		case *ledger.Payload:
			*p = ledger.NewPayload("7")
		case *ledger.Digest:
			p[0]++
		case *int:
			*p++
		case *uint64:
			*p++
		default:
			v.SetString("changed")
		}
		if ledger.NewVerifier(nil).Add(&e) == nil {
			t.Errorf("a change of %s is not noticed", field.Name)
		}
		if back, err := ledger.ParseJSON(ledger.AppendJSON(nil, &e)); err != nil || back != e {
			t.Errorf("%s does not survive an export: %v", field.Name, err)
		}
	}
}

func TestJSONKeepsEveryByte(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	texts := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
		"", "null", `""`, " 1", "1 ", "1 2", "{\n}", `{"a": 1.0, "b":"\u0041"}`, `{"a":1,"a":2}`, `"\ud800"`, "\xff", "\"\xff\"", "<\u2028>",
		nested(100), nested(10000), "[" + strings.Repeat("{},", 200) + "1]", nested(60) + nested(60), `1},{"seq":2`,
	}))
	rapid.Check(t, func(t *rapid.T) {
		e := ledger.Entry{Seq: 1, Time: noon, Key: texts.Draw(t, "key"), Count: rapid.Int().Draw(t, "count")}
		for _, p := range e.Payloads() {
			*p = ledger.NewPayload(texts.Draw(t, "payload"))
		}
		line := ledger.AppendJSON(nil, &e)
		if back, err := ledger.ParseJSON(line); err != nil || back != e || bytes.ContainsAny(line, "\r\n") || !jsontext.Value(line).IsValid() {
			t.Fatalf("%.300s came back as %.300v, %v", line, back, err)
		}
	})
}

func TestJSONShowsArgumentsAsJSON(t *testing.T) {
	e := refund(1)
	if line := string(ledger.AppendJSON(nil, &e)); !strings.Contains(line, `"arguments":{"order":9007199254740993,`) {
		t.Error(line)
	}
}

func FuzzParseJSON(f *testing.F) {
	f.Add(ledger.AppendJSON(nil, &chain("a", 1)[0]))
	f.Add([]byte(`{"key_base64":"/w==","result_text":" 1","message":"a\nb","time":"2027-01-02T12:00:00+01:00"}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		e, err := ledger.ParseJSON(line)
		if err != nil || e.Time.Year() < 0 || e.Time.Year() > 9999 {
			return
		}
		if back, err := ledger.ParseJSON(ledger.AppendJSON(nil, &e)); err != nil || back != e {
			t.Fatalf("%+v came back as %+v, %v", e, back, err)
		}
	})
}

func TestCSVCellsStayText(t *testing.T) {
	marked := []string{"=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "＝1", "9007199254740993", "007", "1e5", "$5", "1/2", "Mar-1", "SEPT2", "TRUE", "'x", `"quoted"`}
	plain := []string{"", "refund", "marker-1", `{"a":"b,c"}`, "é\nnext"}
	var out bytes.Buffer
	w := ledger.NewCSVWriter(&out)
	for _, text := range slices.Concat(marked, plain) {
		if err := w.Write(&ledger.Entry{Key: text, User: text, Result: ledger.NewPayload(text)}); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Flush(); err != nil {
		t.Fatal(err)
	}
	rows, err := csv.NewReader(&out).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range slices.Concat(marked, plain) {
		if i < len(marked) {
			want = "'" + want
		}
		for _, column := range []string{"key", "user", "result"} {
			if got := rows[i+1][slices.Index(rows[0], column)]; got != want {
				t.Errorf("the %s is %q, want %q", column, got, want)
			}
		}
	}
}

func TestCheckpoint(t *testing.T) {
	heads := []ledger.Head{chain("a b\n", 2)[1].Head(), chain("c", 1)[0].Head()}
	var text strings.Builder
	if err := ledger.WriteCheckpoint(&text, heads); err != nil {
		t.Fatal(err)
	}
	for name, saved := range savedForms(text.String()) {
		if got, err := ledger.ReadCheckpoint(strings.NewReader(saved)); err != nil || !slices.Equal(got, heads) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
	for _, bad := range []string{"", "\n", "a 1 00", `"a" 1`, `"a" x 00`, text.String()[:text.Len()-5]} {
		if _, err := ledger.ReadCheckpoint(strings.NewReader(bad)); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func TestPayloadDigestIsAsDocumented(t *testing.T) {
	const text = `{"email":"ann@example.com"}`
	p := ledger.NewPayload(text)
	if want := sha256.Sum256(slices.Concat([]byte{0xff}, p.Salt[:], []byte(text))); p.Digest != want {
		t.Errorf("the digest is %v, want %x", p.Digest, want)
	}
	if again := ledger.NewPayload(text); again.Salt == p.Salt || again.Digest == p.Digest {
		t.Error("two payloads share a salt, so one would show what the other was")
	}
	if n := testing.AllocsPerRun(100, func() { p = ledger.NewPayload(text) }); n != 0 {
		t.Errorf("it allocates %v times", n)
	}
}

// TestASaltCannotBeMoved tries to change a payload by moving bytes between its salt and its text.
func TestASaltCannotBeMoved(t *testing.T) {
	const text = "NOT approved by anyone"
	salted, format1 := ledger.NewPayload(text), ledger.Payload{Text: text, Digest: sha256.Sum256([]byte(text))}
	for name, c := range map[string]struct {
		payload ledger.Payload
		intact  bool
	}{
		"salted":          {salted, true},
		"from format 1":   {format1, true},
		"out of the text": {ledger.Payload{Salt: ledger.Salt([]byte(text)), Text: text[16:], Digest: format1.Digest}, false},
		"into the text":   {ledger.Payload{Text: "\xff" + string(salted.Salt[:]) + text, Digest: salted.Digest}, false},
	} {
		e := ledger.Entry{Detail: c.payload}
		new(ledger.Head).Seal(&e, noon)
		if err := ledger.NewVerifier(nil).Add(&e); (err == nil) != c.intact {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
