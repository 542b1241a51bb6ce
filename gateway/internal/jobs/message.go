package jobs

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/gateway/internal/txn"
)

const (
	// maxSummary is the most characters of a tool's summary.
	maxSummary = 300
	// maxToolsNamed is how many tools a flood's message names.
	maxToolsNamed = 5
)

// messageOf tells of one event. The address is the gateway's, and may be empty.
func messageOf(event txn.Event, summary, address string) txn.Message {
	m := txn.Message{Event: event, Count: 1}
	m.Text = forChat(m.Text)
	if summary != "" {
		m.Summary = forChat(redact.QuoteUntrusted(summary, maxSummary))
		m.Text = m.Summary + " " + m.Text
	}
	switch {
	case event.Call != "":
		return withLink(m, address, "/console/calls/"+event.Call)
	case event.Run != "":
		return withLink(m, address, "/console/runs?"+url.Values{"agent": {event.Agent}, "name": {event.Run}}.Encode())
	}
	return withLink(m, address, "/")
}

var floodTexts = map[string]string{
	"approval":      "%d calls wait for approval",
	"unknown":       "%d calls may or may not have taken effect",
	"contradiction": "%d late replies contradict how their calls were settled",
	"stop":          "%d runs were stopped",
	"history_lost":  "The store was found %d times to have lost history",
}

// messageOfFlood tells of many events of one kind. It names an agent, a run or a tool only if they all share it.
func messageOfFlood(events []txn.Event, address string) txn.Message {
	if len(events) == 0 {
		return txn.Message{}
	}
	m := txn.Message{Event: events[0], Count: len(events)}
	keepIfShared := func(shared *string, value string) {
		if *shared != value {
			*shared = ""
		}
	}
	byTool := map[string]int{}
	for _, event := range events {
		keepIfShared(&m.Agent, event.Agent)
		keepIfShared(&m.Run, event.Run)
		keepIfShared(&m.Tool, event.Tool)
		keepIfShared(&m.Call, event.Call)
		if event.Tool != "" {
			byTool[event.Tool]++
		}
	}
	m.Text = fmt.Sprintf(cmp.Or(floodTexts[m.Event.Event], "%d events need a person"), m.Count) + busiest(byTool) + "."
	return withLink(m, address, "/")
}

// busiest lists the tools with the most events, as in " (refund 240, pay 4)".
func busiest(counts map[string]int) string {
	if len(counts) == 0 {
		return ""
	}
	names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
	var parts []string
	for _, name := range names[:min(len(names), maxToolsNamed)] {
		parts = append(parts, fmt.Sprintf("%s %d", name, counts[name]))
	}
	if len(names) > maxToolsNamed {
		parts = append(parts, "and others")
	}
	return " (" + forChat(strings.Join(parts, ", ")) + ")"
}

func withLink(m txn.Message, address, page string) txn.Message {
	if address != "" {
		m.Link = address + page
		m.Text += " " + m.Link
	}
	return m
}

var (
	chatMarkup = strings.NewReplacer("<", "‹", ">", "›", "](", "] (", "://", ": //")
	mention    = regexp.MustCompile(`\B@\b`)
)

// forChat keeps a caller's words from becoming markup, a mention, or a link that passes for the gateway's.
func forChat(text string) string { return mention.ReplaceAllString(chatMarkup.Replace(text), "@ ") }
