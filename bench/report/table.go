// Package report writes results as Markdown, to the terminal and into the page of benchmarks.
package report

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// Table is rows of text, the first being the head.
type Table [][]string

// Add appends a row.
func (t *Table) Add(cells ...string) { *t = append(*t, cells) }

// String is Markdown with its columns lined up.
func (t Table) String() string {
	widths, rule := make([]int, len(t[0])), make([]string, len(t[0]))
	for _, row := range t {
		for i, cell := range row {
			widths[i] = max(widths[i], 3, utf8.RuneCountInString(cell))
			rule[i] = strings.Repeat("-", widths[i])
		}
	}
	var text strings.Builder
	for _, row := range slices.Insert(slices.Clone(t), 1, rule) {
		for i, cell := range row {
			fmt.Fprintf(&text, "| %-*s ", widths[i], cell)
		}
		text.WriteString("|\n")
	}
	return text.String()
}

// Compact is Markdown with no padding, so that a new figure changes only its own line of a page.
func (t Table) Compact() string {
	rule := slices.Repeat([]string{"---"}, len(t[0]))
	var text strings.Builder
	for _, row := range slices.Insert(slices.Clone(t), 1, rule) {
		fmt.Fprintf(&text, "|%s|\n", strings.Join(row, "|"))
	}
	return text.String()
}

// Number has its thousands grouped, and three significant digits below 100.
func Number[N int | float64](n N) string {
	decimals := 0
	if x := float64(n); x != math.Trunc(x) && x < 100 {
		decimals = min(2, 2-int(math.Floor(math.Log10(x))))
	}
	return message.NewPrinter(language.English).Sprintf("%.*f", decimals, float64(n))
}

// Millis writes a time in milliseconds.
func Millis(d time.Duration) string { return Number(d.Seconds()*1e3) + " ms" }

// Megabytes writes a size that /proc gave.
func Megabytes(bytes float64) string { return Measured(bytes/1e6, "MB") }

// Measured writes a figure that /proc gave, which is zero where there is no /proc.
func Measured(n float64, unit string) string {
	if n <= 0 {
		return "not measured"
	}
	return Number(n) + " " + unit
}

// Ratio writes a multiple.
func Ratio(x float64) string { return fmt.Sprintf("%.2f×", x) }

// Median returns the middle value, or the mean of the middle two.
func Median[N time.Duration | float64](values []N) N {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
