package redact

import (
	"fmt"
	"strings"
	"testing"
)

// A masking is a text in which «…» marks what is to be masked of a value.
type masking struct{ value, text string }

func checkMaskings(t *testing.T, holding func(...string) *Secrets, maskings []masking) {
	t.Helper()
	for _, e := range maskings {
		text, want := strings.NewReplacer("«", "", "»", "").Replace(e.text), e.text
		if before, rest, isMarked := strings.Cut(e.text, "«"); isMarked {
			_, after, _ := strings.Cut(rest, "»")
			want = before + Marker + after
		}
		if got, _ := holding(e.value).ScrubResult(text); got != want {
			t.Errorf("%q: got %.200q, want %.200q", e.value, got, want)
		}
	}
}

func TestAMatchDoesNotRunAcrossOtherWords(t *testing.T) {
	checkMaskings(t, privateOf, []masking{
		{"00001234", "1233,250000\n1234,17"},
		{"00001234", "<p>250000</p><p>1234</p>"},
		{"0000000000054321", "1200000000\n00054321"},
		{"Wen Tan", "She went and asked"},
		{"Andy Ou", "and you said"},
		{"Ting He", "getting help"},
		{"Ting He", "q=getting+help"},
		{"123-456", "at 1712345678"},
		{"20240115", `C:\logs\2024\01\15\a.txt`},
		{"19940115", `C:\\logs\\1994\\01\\15\\a.txt`},
		{"00002024", `C:\backup\0\2024\a.txt C:\data\2020\2024\x`},
		{"Wen Tan", "Dear«WenTan», hello"},
		{"Wen Tan", `to\n«wen\ntan»\nand`},
		{"Wen Tan", "<p>dear</p><p>«wen<br>tan»</p><p>hello</p>"},
		{"Wen Tan", "«Wen Tan»s Konto"},
		{"山田 太郎", "お客様«山田太郎»様"},
		{"020 7946 0958", "tel«0207 946 0958»"},
		{"4111 1111 1111 1111", "00«4111111111111111»1227"},
		{"jan_kowal.k", `«jan\_kowal\.k»`},
	})
}

func TestANumberThatIdentifiesIsFoundInALongerOne(t *testing.T) {
	checkMaskings(t, privateOf, []masking{
		{"4155552671", "tel +1«4155552671»"},
		{"415-555-2671", "tel +1«4155552671»"},
		{"415.555.2671", "tel +1«4155552671»"},
		{"4155552671", "tel +1«415 555 2671»"},
		{"4155552671", "tel +1 («415) 555-2671»"},
		{"4155552671", "tel=%2B1+«415+555+2671»"},
		{"(415) 555-2671", "tel +1-«415\u2011555-2671»"},
		{"020 7946 0958", "tel +44«2079460958»"},
		{"+14155552671", "tel («415) 555-2671»"},
		{"+44 20 7946 0958", "tel 0«20 7946 0958»"},
		{"4155552671", "tel «415.555.2671»"},
		{"+1 800 000 0000", "2000000000 by «800 000 0000»"},
		{"1990-01-02", "born «1990/01/02»"},
		{"02079460958", "tel +44 «20 7946 0958»"},
		{"555 1234", "tel +354«5551234»"},
		{"5551234", "tel +354 «555 1234»"},
		{"31926819", "GB29 NWBK 6016 13«31 9268 19»"},
		{"0532 0130 00", "DE8937040044«0532013000»"},
		{"4242424242424241", "LIKE '«%4242-4242-4242-4241»%'"},
		{"2525123412341234", "LIKE '«%2525-1234-1234-1234»%'"},
		{"1341779797", `DOM«\134-177-9797»`},
		{"000000001234", "«0000-0000-1234»"},
		{"1234", "pin: 9912345"},
		{"12 34 56", "id 991234567"},
		{"00123456", "id 991234567"},
		{"10000.00", "id 21000000"},
		{"12345678", "1234.5678 or 1234,5678"},
		{"ann-marie@example.com", "annmarie@example.com"},
	})
}

func TestANumberIsNotPiecedTogetherFromCells(t *testing.T) {
	checkMaskings(t, privateOf, []masking{
		{"00001234", "1,0000\n1234,1"},
		{"00001234", "1;0000\r\n1234;1"},
		{"00001234", "1\t0000\n1234\t1"},
		{"00001234", "1,«0000 1234»,1"},
		{"00001234", "1,«00001234»,1"},
		{"00001234", "account «0000\n1234», thanks"},
		// These are no matter of chance, and anyone can read them.
		{"31926819", "1,«3192\n6819»,1"},
		{"12345678", "your code is «1 2 3 4 5 6 7 8»"},
		{"20 Main Street", "1«20 Main Street»"},
	})
}

func TestAShortSecretKeepsItsSpacing(t *testing.T) {
	checkMaskings(t, secretsOf, []masking{
		{"project1", "see project 1 for details"},
		{"12345678", "1 2 3 4 5 6 7 8 9"},
		{"12345678", "1\n2\n3\n4\n5\n6\n7\n8\n9"},
		{"Acme Corp", "AcmeCorp"},
		{"project1", "see «proj\r\n  ect1» for details"},
		{"Acme Corp", "«Acme\nCorp»"},
		{"Acme Corp", "«Acme<br>Corp»"},
		{"sk_live_9f8a7b6c5d4e", "x«sk_live_9f 8a7b\n6c5d4e»f"},
	})
}

func TestOtherNamesAndAddressesStay(t *testing.T) {
	checkMaskings(t, privateOf, []masking{
		{"김민주", "김민준"},
		{"서울시 종로구 김민주", "서울시 종로구 김민준"},
		{"はるか", "はるがきた"},
		{"はるか", "はるか\u3099きた"},
		{"Hans Weis", "Hans Weiß"},
		{"10 Downing St\nLondon", "11 Downing St\nLondon"},
		{"20 Downing St\nLondon", "11%20Downing%20St%0ALondon"},
		{"10 Тверская улица", "25 Тверская улица"},
		{"Tina Lee\nYork", `Nina Lee\nYork, \nina Lee\nYork`},
		{"41st Avenue", "Ast%20Avenue"},
		{"김민주", "«김민주»는"},
		{"10 Downing St\nLondon", "LIKE '«%10 Downing St\nLondon»%'"},
		{"10 Тверская улица", "LIKE '«%2510 Тверская улица»%25'"},
	})
}

func TestANumberIsRespelledOnlyAsAWhole(t *testing.T) {
	checkMaskings(t, privateOf, []masking{
		{"0000123456", `{"amount":123456,"ts":1712345678}`},
		{"123456.00", "1712345678 0.123456 123456.07"},
		{"1234567.50", "1234567.51 91234567.5"},
		{"123456.000", "EUR«123456».0"},
		{"1234567.5000", "«1234567.50»."},
		{"0000123456", "pin: «123456»"},
	})
	if got := privateOf("0000123456").ScrubString("123456 is too much"); strings.Contains(got, Marker) {
		t.Error(got)
	}
}

func TestCommonShortValuesDoNotSpendTheWork(t *testing.T) {
	var answers, account []Private
	for i := range 50 {
		answers = append(answers, Private{Name: fmt.Sprint("question_", i), Value: "0"})
	}
	for name, value := range map[string]string{"branch": "0000", "check": "0", "suffix": "000", "sub": "00", "account": "0000765432"} {
		account = append(account, Private{Name: name, Value: value})
	}
	for row, values := range map[string][]Private{
		"0,0,0,1,0,0,0,0\n":                           answers,
		fmt.Sprintf("6%09d%017d%025d\n", 12, 84, 700): account,
	} {
		if _, changed := new(Secrets).With(values...).ScrubResult(filled(row)); changed {
			t.Errorf("rows of %q were masked", row)
		}
	}
}

func TestALongValueIsToldFromOneThatStartsAlike(t *testing.T) {
	const head = `<!DOCTYPE html PUBLIC "-//W3C//DTD XHTML 1.0 Transitional//EN" "http://www.w3.org/TR/xhtml1/DTD/xhtml1-transitional.dtd">`
	foot := strings.Repeat("Sent by the shop. ", 10) + "</html>"
	letter := head + strings.Repeat("<p>Dear Zoé &amp; co</p>\n", 1000) + foot
	checkMaskings(t, privateOf, []masking{
		{letter, head + "<p>Receipt 77</p>"},
		{letter, head + "<p>Receipt 77</p>" + foot},
		{letter, "got «" + letter + "» today"},
	})
	for shift := range 26 { // so that the head ends all over a line
		value := head + strings.Repeat("xx", shift) + letter[len(head):len(letter)-len(foot)] + "bye"
		secrets := privateOf(value)
		for _, encoder := range []step{encoders[shift%len(encoders)], {"base64", inBase64}} {
			if got := secrets.ScrubString(escapedJSON(encoder.apply(value))); len(got) > len(Marker)+4 {
				t.Fatalf("%s, shifted by %d: %.100s", encoder.name, shift, got)
			}
		}
	}
}

// report is a text of about some size in which no line repeats.
func report(size int) string {
	var lines strings.Builder
	for i := 0; lines.Len() < size; i++ {
		fmt.Fprintf(&lines, "Visit %d: Zoé & her \"carer\" came.\n", i)
	}
	return lines.String() + "Signed."
}

func TestAnEchoThatIsCutShortIsMasked(t *testing.T) {
	for _, size := range []int{400, 5000, 40_000} {
		value := report(size)
		secrets := privateOf(value)
		for _, kept := range []int{200, size / 3 * 2, size - 20} {
			start := strings.ToValidUTF8(value[:kept], "")
			for _, encoder := range append([]step{{"as it is", strings.Clone}, {"base64", inBase64}}, encoders...) {
				got, _ := secrets.ScrubResult("bad: " + encoder.apply(start) + "…")
				if rest, isMasked := strings.CutPrefix(got, "bad: "+Marker); !isMasked || len(rest) > len("AAA=…") {
					t.Errorf("%d of %d bytes, %s: %.100s", kept, size, encoder.name, got)
				}
			}
		}
	}
}

func TestHowFarAnEchoThatIsCutShortIsMasked(t *testing.T) {
	short, long := report(5000), report(40_000)
	footer := strings.Repeat("Confidential. ", 6) + "End"
	paged := report(1000) + footer + long + footer
	checkMaskings(t, privateOf, []masking{
		{short, "bad: «" + short[:300] + "»… try again"},
		{short, "bad: " + short[:100] + "… try again"},
		{long, "bad: «" + long[:300] + "»… try again"},
		{long, "bad: «" + long[:3000] + "… try again»"},
		{long, "bad: «" + long + " and " + long[:3000] + "»"},
		{paged, "bad: «" + paged[:3000] + "»"},
		{"Report" + strings.Repeat(" ", 600) + long, "Report 7 is ready"},
		{strings.Repeat("종로구", 20) + "김민주", strings.Repeat("종로구", 20) + "이서연"},
	})
}

func TestAGuessAtTheRestOfACredentialLearnsNothing(t *testing.T) {
	token := inBase64(report(300))
	for _, secrets := range []*Secrets{secretsOf(token), new(Secrets).With(Private{Value: token, IsCredential: true})} {
		if guess := token[:200]; secrets.ScrubString(guess) != guess {
			t.Error("the mask shows how much of a guess is right")
		}
	}
}

func TestAValueAcrossTokensLeavesTheStructure(t *testing.T) {
	for _, c := range []struct{ value, text, want string }{
		{"52.52, 13.405", `{"id":7,"at":[52.52,13.405],"n":null}`, `{"id":7,"at":["[redacted]","[redacted]"],"n":null}`},
		{`one","two`, `["\u00e9 one","two\n"]`, `["é [redacted]","[redacted]\n"]`},
		{"52.52, 13.405", `[152.52,13.4059]`, `[152.52,13.4059]`},
		{`{"a":1,"b":null}`, `[0,{"a": 1, "b": null},2]`, `[0,{"[redacted]": "[redacted]", "[redacted]#2": "[redacted]"},2]`},
	} {
		if got, _ := privateOf(c.value).ScrubResult(c.text); got != c.want {
			t.Errorf("%s became %s", c.text, got)
		}
	}
}

func TestAShortValueFollowsItsNameAcrossEscapesAndTags(t *testing.T) {
	checkMaskings(t, privateOf, []masking{
		{"737", `pin:\n«737»`},
		{"737", `pin\t«737»`},
		{"737", `pin\\r\\n«737»`},
		{"737", `<p>PIN</p><p>«737»</p><p>Name</p>`},
		{"737", `<td>pin</td><td>«737»</td>`},
		{"737", `<th>Pin:</th>\n  <td class="value right">«737»</td>`},
		{"737", `<pin>\n«737»</pin>`},
		{"737", `pin => «737»`},
		{"737", `<pin>1</pin><amount>737</amount>`},
		{"737", `<td>pin</td><td>total</td><td>737</td>`},
	})
}

func TestAValueIsFoundAsHTMLAndSQLWriteIt(t *testing.T) {
	for _, holding := range []func(...string) *Secrets{secretsOf, privateOf} {
		checkMaskings(t, holding, []masking{
			{"O’Brien Pat", "«O&#146;Brien Pat»"},
			{"Šimon Novák", "«&#x8A;imon Nov&#225;k»"},
			{"raw\u0092control", "«raw&#146;control»"},
			{"Sean O'Brien", "VALUES ('«Sean O''Brien»')"},
			{`Jo "JJ" Lee`, `1,"«Jo ""JJ"" Lee»"`},
		})
	}
}
