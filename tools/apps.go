package tools

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

// isAppOnly reports whether an MCP server's entry says that its tool is for an MCP App's page, and not for the model.
func isAppOnly(listing string) bool {
	if !strings.Contains(listing, `"visibility"`) {
		return false
	}
	var entry struct {
		Meta struct {
			UI struct {
				Visibility []string `json:"visibility"`
			} `json:"ui"`
		} `json:"_meta"`
	}
	_ = json.Unmarshal([]byte(listing), &entry) // An entry that says nothing readable is for the model.
	return entry.Meta.UI.Visibility != nil && !slices.Contains(entry.Meta.UI.Visibility, "model")
}

// ForModels returns the tools that a model may be offered.
func ForModels(all []*Tool) []*Tool {
	return slices.DeleteFunc(slices.Clone(all), func(t *Tool) bool { return t.AppOnly })
}
