package settings

import (
	"slices"
	"strings"

	"github.com/toolgate/toolgate/idempotency"
)

// contradictionSetting marks a call whose settlement a late reply has contradicted, until an operator acknowledges that.
// It is named by the call's id, and holds its tool and its agent.
const contradictionSetting = "contradiction"

// Contradicted is a call that was settled wrongly, and so may have been done twice, or not at all.
type Contradicted struct{ ID, Tool, Agent string }

// MarkContradicted returns the setting that keeps a call before the operators.
func MarkContradicted(call *idempotency.Call) idempotency.Setting {
	return idempotency.Setting{Kind: contradictionSetting, Name: call.ID, Value: call.Tool + " " + call.Agent}
}

// Acknowledged returns the setting that undoes MarkContradicted.
func (c Contradicted) Acknowledged() idempotency.Setting {
	return idempotency.Setting{Kind: contradictionSetting, Name: c.ID}
}

// Contradictions lists those that nobody has acknowledged, the newest call first.
func (s *Snapshot) Contradictions() (found []Contradicted) {
	for _, setting := range s.Stored {
		if setting.Kind == contradictionSetting {
			tool, agent, _ := strings.Cut(setting.Value, " ")
			found = append(found, Contradicted{setting.Name, tool, agent})
		}
	}
	slices.SortFunc(found, func(a, b Contradicted) int { return strings.Compare(b.ID, a.ID) })
	return found
}
