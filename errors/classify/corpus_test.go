package classify

import (
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/internal/textutil"
)

var now = time.Date(2026, 11, 2, 9, 0, 0, 0, time.UTC)

// A sample is a line of testdata/corpus, whose README describes the fields.
type sample struct {
	ID      string            `json:"id"`
	Status  int               `json:"status"`
	Headers map[string]string `json:"headers"`
	Body    string            `json:"body"`
	Want    []string          `json:"want"`
	Wait    float64           `json:"wait_s"`
	Keep    []string          `json:"keep"`
	Drop    []string          `json:"drop"`
	Effect  string            `json:"effect"`
	GraphQL bool              `json:"graphql"`
	Write   string            `json:"write"`
	Missed  bool              `json:"missed"`
}

func corpus(t testing.TB) map[string][]sample {
	t.Helper()
	paths, _ := filepath.Glob("testdata/corpus/*.jsonl")
	if len(paths) == 0 {
		t.Fatal("no corpus")
	}
	sets := map[string][]sample{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(text)) {
			var s sample
			if err := json.Unmarshal([]byte(line), &s); err != nil {
				t.Fatalf("%s: %v", path, err)
			}
			sets[filepath.Base(path)] = append(sets[filepath.Base(path)], s)
		}
	}
	return sets
}

var timeMark = regexp.MustCompile(`\{\{(\w+)\+(\d+)\}\}`)

func withTimes(text string) string {
	return timeMark.ReplaceAllStringFunc(text, func(mark string) string {
		parts := timeMark.FindStringSubmatch(mark)
		seconds, _ := strconv.Atoi(parts[2])
		at := now.Add(time.Duration(seconds) * time.Second)
		return map[string]string{"epoch": fmt.Sprint(at.Unix()), "httpdate": at.Format(http.TimeFormat), "rfc3339": at.Format(time.RFC3339)}[parts[1]]
	})
}

func (s sample) response() errors.Response {
	r := errors.Response{Status: s.Status, GraphQL: s.GraphQL, Header: http.Header{}, Body: []byte(withTimes(s.Body))}
	for name, value := range s.Headers {
		r.Header.Set(name, withTimes(value))
	}
	return r
}

// readMessage is what a model is told when a read fails so.
func readMessage(f *errors.Failure) string {
	return errors.Report{Tool: "search_orders", Status: errors.Failed, SideEffect: errors.None, Next: f.Verdict, Code: f.Code, Cause: f.Cause, Output: f.Output, Wait: f.Wait}.Message()
}

// faults lists what is wrong with a failure whose verdict is right.
func (s sample) faults(f *errors.Failure) (faults []string) {
	message := readMessage(f)
	if s.Wait > 0 && (f.Wait == 0 || math.Abs(f.Wait.Seconds()-s.Wait) > 1) {
		faults = append(faults, fmt.Sprintf("wait %v, want %vs", f.Wait, s.Wait))
	}
	for _, part := range s.Keep {
		if !strings.Contains(strings.ToLower(message), strings.ToLower(part)) {
			faults = append(faults, fmt.Sprintf("lost %q", part))
		}
	}
	for _, part := range s.Drop {
		if strings.Contains(message, part) {
			faults = append(faults, fmt.Sprintf("leaked %q", part))
		}
	}
	return faults
}

func TestCorpus(t *testing.T) {
	for name, samples := range corpus(t) {
		t.Run(name, func(t *testing.T) {
			var verdicts, right, alarms int
			for _, s := range samples {
				f := Response(s.response(), now)
				verdict, message, faults := "ok", "", []string(nil)
				if f != nil {
					verdict, message, faults = string(f.Verdict), f.Rule+" | "+readMessage(f), s.faults(f)
				}
				if slices.Contains(s.Want, verdict) {
					verdicts++
				} else if faults = []string{fmt.Sprintf("verdict %s, want %v", verdict, s.Want)}; slices.Contains(s.Want, "ok") {
					alarms++
				}
				if len(faults) == 0 {
					right++
				}
				if len(faults) > 0 && (!s.Missed || slices.Contains(s.Want, "ok")) {
					t.Errorf("%s: %s\n%s", s.ID, strings.Join(faults, "; "), message)
				} else if len(faults) == 0 && s.Missed {
					t.Errorf("%s is right, and still marked as missed", s.ID)
				}
			}
			t.Logf("%d cases: %d right verdicts, %d fully right, %d successes taken for failures", len(samples), verdicts, right, alarms)
		})
	}
}

func TestCorpusAsWrites(t *testing.T) {
	for _, samples := range corpus(t) {
		for _, s := range samples {
			r := s.response()
			r.Changes = true
			switch f := Response(r, now); {
			case s.Write != "" && (f == nil) != (s.Write == "done"):
				t.Errorf("%s: got %v, want it %s", s.ID, f, s.Write)
			case s.Write == "done": // which a read may still take for a failure, since it got nothing
			case s.Effect == "" && !slices.Contains(s.Want, "ok"):
				t.Errorf("%s is not labelled with its effect", s.ID)
			case f == nil && s.Effect != "" && !s.Missed:
				t.Errorf("%s was taken for a success", s.ID)
			case f != nil && (f.Reach == errors.Rejected) != (s.Effect == "none"):
				t.Errorf("%s: reach %d, but its effect is %q", s.ID, f.Reach, s.Effect)
			}
		}
	}
}

func TestMedianMessageIsShort(t *testing.T) {
	var sizes []int
	for _, samples := range corpus(t) {
		for _, s := range samples {
			if f := Response(s.response(), now); f != nil {
				sizes = append(sizes, textutil.Length(readMessage(f)))
			}
		}
	}
	slices.Sort(sizes)
	median := sizes[len(sizes)/2]
	if t.Logf("median %d characters, longest %d", median, slices.Max(sizes)); median > 250 {
		t.Error("want a median of at most 250")
	}
}
