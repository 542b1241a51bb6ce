package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/toolgate/toolgate/internal/checkout"
)

// Sample is a fenced block in a page of the manual.
type Sample struct{ Language, Code string }

var fencedBlock = regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```")

// Samples returns the blocks of a page, whose path is relative to the root.
func Samples(t testing.TB, page string) (samples []Sample) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(checkout.Root(), page))
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range fencedBlock.FindAllStringSubmatch(string(text), -1) {
		samples = append(samples, Sample{match[1], match[2]})
	}
	return samples
}

// SamplesIn returns a page's blocks in one language, of which it must have some.
func SamplesIn(t testing.TB, page, language string) (blocks []string) {
	t.Helper()
	for _, sample := range Samples(t, page) {
		if sample.Language == language {
			blocks = append(blocks, sample.Code)
		}
	}
	if len(blocks) == 0 {
		t.Fatalf("%s has no %s block", page, language)
	}
	return blocks
}
