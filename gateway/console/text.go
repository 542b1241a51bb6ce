package console

import (
	"fmt"
	"html/template"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
)

var templateFuncs = template.FuncMap{
	"text": visible, "line": line, "payload": payloadOf, "count": count, "duration": duration, "ago": ago,
	"address":  address,
	"amount":   amount,
	"utc":      func(t time.Time) string { return t.UTC().Format(time.DateTime) },
	"instant":  func(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") },
	"strings":  splitStrings,
	"policy":   func(code string) errors.Policy { return errors.Code(code).Policy() },
	"kinds":    ledger.Kinds,
	"policies": errors.Policies,
	"digest":   func(d ledger.Digest) string { return fmt.Sprintf("%x", d[:]) },
	"words":    strings.Fields,
	"prose":    func(s string) []string { return strings.Split(s, "`") },
	"odd":      func(i int) bool { return i%2 == 1 },
}

const (
	lineBytes    = 160
	payloadBytes = 8 << 10
	// maxIndented is the most objects and arrays in JSON that is indented: deep nesting would multiply its size.
	maxIndented = 200
	shortJSON   = 90
)

// payload is as much of a text as a page shows.
type payload struct {
	Text string
	// Cut means that Text is only the start of Size bytes.
	Cut  bool
	Size int
}

// payloadOf lays JSON out without reading its numbers, and leaves other text as it is.
func payloadOf(text string) payload {
	if len(text) > payloadBytes {
		return payload{visible(start(text, payloadBytes)), true, len(text)}
	}
	value, layout := jsontext.Value(text), []jsontext.Options{jsontext.SpaceAfterColon(true), jsontext.SpaceAfterComma(true)}
	if len(text) > shortJSON && strings.Count(text, "{")+strings.Count(text, "[") <= maxIndented {
		layout = []jsontext.Options{jsontext.WithIndent("  ")}
	}
	if value.Compact(layout...) == nil {
		text = string(value)
	}
	return payload{Text: visible(text)}
}

func line(text string) string {
	if len(text) > lineBytes {
		text = start(text, lineBytes) + "…"
	}
	return visible(text)
}

func start(text string, bytes int) string { return strings.ToValidUTF8(text[:bytes], "") }

// visible escapes the characters that could hide or reorder text, and so mislead an approver.
func visible(text string) string {
	var b strings.Builder
	for _, r := range text {
		if r == '\n' || r == '\t' || !unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}

// count groups the digits of a count.
func count(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", count(n/1000), n%1000)
}

// amount groups the digits before the point.
func amount(a idempotency.Amount) string {
	whole := count(int(a / idempotency.One))
	if _, fraction, ok := strings.Cut(a.String(), "."); ok {
		return whole + "." + fraction
	}
	return whole
}

func duration(d time.Duration) string {
	switch {
	case d <= 0:
		return "–"
	case d < 10*time.Millisecond:
		return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < 2*time.Minute:
		return fmt.Sprintf("%.3g s", d.Round(100*time.Millisecond).Seconds())
	case d < 2*time.Hour:
		return fmt.Sprintf("%d min", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%d h", d/time.Hour)
	}
	return fmt.Sprintf("%d days", d/(24*time.Hour))
}

// ago is coarse, so that a page seldom changes only because time has passed.
func ago(t time.Time) string {
	switch age := time.Since(t); {
	case age < time.Minute:
		return "just now"
	case age < 2*time.Minute:
		return "1 min ago"
	default:
		return duration(age) + " ago"
	}
}

// address is that of a page of the console, with a query given as names and values in turn.
func address(page string, pairs ...string) string {
	query := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			query.Set(pair[0], pair[1])
		}
	}
	return Prefix + page + "?" + query.Encode()
}
