package classify

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/internal/textutil"
)

// A trial is a case, with its outcome under all the phrases.
type trial struct {
	// words holds all that a phrase could match, so that only a few cases are run again for each.
	words   string
	run     func() string
	outcome string
}

// outcomeOf leaves out the rule, since another rule may well come to the same end.
func outcomeOf(f *errors.Failure) string {
	if f == nil {
		return "success"
	}
	return fmt.Sprint(f.Code, f.Verdict, f.Reach, f.Wait, f.Cause, f.AnswerLost)
}

func trials(t *testing.T) (all []trial) {
	add := func(text string, run func() string) { all = append(all, trial{words(text), run, run()}) }
	for _, samples := range corpus(t) {
		for _, s := range samples {
			r, text := s.response(), s.Body
			for _, n := range readErrorBody(s.Body).notes { // with their escapes undone
				text += " " + n.text
			}
			for name, header := range s.Headers {
				text += " " + name + " " + limitName.Replace(strings.ToLower(name)) + " " + header
			}
			uses := []errors.Response{r, write(r)}
			if s.Status == http.StatusOK { // A tool may report the same.
				uses = append(uses, errors.Response{Status: r.Status, Body: r.Body, Reported: true, Final: true})
			}
			add(text, func() (outcome string) {
				for _, use := range uses {
					outcome += outcomeOf(Response(use, now))
				}
				return outcome
			})
		}
	}
	for _, c := range modelCases {
		r := answer(c.status, `{"error":{"message":`+textutil.JSONString(c.message)+`}}`)
		add(c.message, func() string { return string(ModelResponse(r, now).Code) })
	}
	return all
}

// setLine changes a line of a section, in that section and in all that include it.
func setLine(name string, index int, line string) {
	sections[name][index] = line
	var reload func(name string)
	reload = func(name string) {
		copy(phraseSets[name], parseSection(name))
		for other, lines := range sections {
			if slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, "@"+name) }) {
				reload(other)
			}
		}
	}
	reload(name)
}

var phraseSeparator = regexp.MustCompile(`, | [<>]\d+> `)

// isNeeded reports whether some outcome is no longer what it was, now that a phrase is out.
func isNeeded(phrase string, all []trial) bool {
	longest := slices.MaxFunc(strings.Fields(strings.Trim(phrase, "*$")), func(a, b string) int { return len(a) - len(b) })
	longest = strings.Trim(longest, "*")
	return slices.ContainsFunc(all, func(c trial) bool {
		return strings.Contains(c.words, longest) && c.run() != c.outcome
	})
}

func TestEveryPhraseIsNeededByACase(t *testing.T) {
	all := trials(t)
	for _, name := range slices.Sorted(maps.Keys(sections)) {
		for index, line := range sections[name] {
			start := 0
			for _, phrase := range phraseSeparator.Split(line, -1) {
				start += strings.Index(line[start:], phrase)
				before, after := line[:start], line[start+len(phrase):]
				start += len(phrase)
				if phrase[0] == '@' {
					continue
				}
				setLine(name, index, before+"nowhere to be found"+after)
				if !isNeeded(phrase, all) {
					t.Errorf("[%s] %s: no case's outcome depends on it", name, phrase)
				}
				setLine(name, index, line)
			}
		}
	}
}
