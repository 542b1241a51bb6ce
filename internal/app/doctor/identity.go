package doctor

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/mcpwire"
	"github.com/toolgate/toolgate/tools"
)

// IdentityHint names a guarded tool that has no identity.
type IdentityHint struct {
	Tool string `json:"tool"`
	// Suggested are arguments that may make a job. Only a person can tell whether they do.
	Suggested []string `json:"suggested,omitzero"`
}

var (
	requestKey = regexp.MustCompile(`(?i)^(idempotency_?(key|token)|(client_?)?request_?(id|token)|dedup(lication)?_?(id|key))$`)
	evidentID  = regexp.MustCompile(`(?i:^(id|uuid)$|[_-](id|uuid|number)$)|[a-z](Id|ID|Uuid|Number)$`)
	amount     = regexp.MustCompile(`(?i)^amount`)
	// A model words both of these anew. Content is what a call makes, and a remark only goes with it.
	content = regexp.MustCompile(`(?i)(title|subject|body|text|message|content|comment|description|summary)$`)
	remark  = regexp.MustCompile(`(?i)(reason|notes?|memo)$`)

	wordInName    = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)
	creatingWords = strings.Fields(`add append attach book comment create draft generate insert invite log make
		new note notify open place post record register reply reserve schedule send start submit upload write`)
)

// HintFor returns nil for a tool that has an identity, or needs none.
func HintFor(name string, def tools.Definition) *IdentityHint {
	if len(def.Identity) > 0 || !cmp.Or(def.Effect, errors.Write).Guarded() || def.Twins == "allow" {
		return nil
	}
	return &IdentityHint{name, suggestIdentity(name, def.InputSchema)}
}

// suggestIdentity looks only at required arguments, since calls that leave one out would all be the same job.
func suggestIdentity(tool string, schema jsontext.Value) []string {
	required := mcpwire.Decode[[]string](mcpwire.Decode[mcpwire.Object](schema)["required"])
	if at := slices.IndexFunc(required, requestKey.MatchString); at >= 0 {
		return required[at : at+1]
	}
	if !slices.ContainsFunc(required, evidentID.MatchString) {
		return nil
	}
	// The id that a new thing's call gives is its parent's, which may have many. An amount tells two payments apart.
	if creates(tool, required) && !slices.ContainsFunc(required, amount.MatchString) {
		return nil
	}
	return slices.DeleteFunc(required, func(name string) bool {
		return content.MatchString(name) || remark.MatchString(name)
	})
}

// creates reports whether a tool seems to make something new with each call.
func creates(tool string, required []string) bool {
	isCreating := func(word string) bool { return slices.Contains(creatingWords, strings.ToLower(word)) }
	return slices.ContainsFunc(wordInName.FindAllString(tool, -1), isCreating) ||
		slices.ContainsFunc(required, content.MatchString)
}

// maxNamed is how many tools with no suggestion a note names.
const maxNamed = 8

// IdentityNote says for a person which tools have no identity, or is empty.
func IdentityNote(hints []IdentityHint) string {
	var suggested, others []string
	for _, hint := range hints {
		if hint.Suggested == nil {
			others = append(others, hint.Tool)
		} else {
			suggested = append(suggested, hint.Tool+" (perhaps ["+strings.Join(hint.Suggested, ", ")+"])")
		}
	}
	if len(others) > maxNamed {
		others = append(others[:maxNamed], fmt.Sprint("and ", len(others)-maxNamed, " more"))
	}
	if len(hints) == 0 {
		return ""
	}
	return "These writes have no identity, with which a reworded repeat is known for the same job: " +
		strings.Join(append(suggested, others...), ", ") + "."
}

func (f *Finding) addTool(name string, def tools.Definition) {
	f.Tools = append(f.Tools, name)
	if hint := HintFor(name, def); hint != nil {
		f.NoIdentity = append(f.NoIdentity, *hint)
	}
}

// addChosen adds the offers that a selection takes, with the settings that it gives them.
func (f *Finding) addChosen(selection tools.Selection, offers []tools.Offer) {
	for i, offer := range offers {
		if selection.Includes(offer) {
			f.Tools = append(f.Tools, offer.Name)
		}
		offers[i].Executor = nil // Nothing is called.
	}
	compiled, _ := selection.Compile(f.Kind+":"+f.Name, offers)
	for _, tool := range compiled {
		if hint := HintFor(tool.UpstreamName, tool.Definition); hint != nil {
			f.NoIdentity = append(f.NoIdentity, *hint)
		}
	}
}
