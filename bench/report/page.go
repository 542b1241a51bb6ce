package report

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// ErrNoPlace means that a page does not keep a table.
var ErrNoPlace = errors.New("the page has no place for it")

// Fill replaces what stands between <!-- name --> and <!-- end --> in a page.
func Fill(path, name, text string) error {
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	opening, closing := fmt.Sprintf("<!-- %s -->", name), "<!-- end -->"
	before, rest, opened := strings.Cut(string(page), opening)
	if !opened {
		return ErrNoPlace
	}
	_, after, closed := strings.Cut(rest, closing)
	if !closed {
		return fmt.Errorf("%s has no %s after %s", path, closing, opening)
	}
	return os.WriteFile(path, []byte(before+opening+"\n"+text+"\n"+closing+after), 0o644)
}

// Setting names the day and the machine.
func Setting() string {
	machine := fmt.Sprintf("%d cores", runtime.NumCPU())
	if proc, err := procfs.NewDefaultFS(); err == nil {
		if cpus, err := proc.CPUInfo(); err == nil && len(cpus) > 0 && cpus[0].ModelName != "" {
			machine += " of " + cpus[0].ModelName
		}
		if memory, err := proc.Meminfo(); err == nil && memory.MemTotal != nil {
			machine += fmt.Sprintf(", %.0f GiB", float64(*memory.MemTotal)/(1<<20))
		}
	}
	return fmt.Sprintf("%s; %s; %s/%s, %s", time.Now().Format(time.DateOnly),
		machine, runtime.GOOS, runtime.GOARCH, runtime.Version())
}
