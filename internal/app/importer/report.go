package importer

import (
	"fmt"
	"slices"
	"strings"
)

// Describe says for a person what happens to each entry. clean makes a name safe to print.
func (p *Plan) Describe(applied bool, clean func(string) string) string {
	var out strings.Builder
	for i, c := range p.Changes {
		if i == 0 || c.File != p.Changes[i-1].File {
			fmt.Fprintln(&out, c.heading())
		}
		name := clean(c.Name)
		if c.place == c.Project {
			name += " (in " + c.Project + ")"
		}
		fmt.Fprintf(&out, "  %s: %s\n", name, strings.ReplaceAll(c.describe(), "\n", "\n      "))
		for _, note := range c.Notes {
			fmt.Fprintf(&out, "      %s\n", clean(note))
		}
	}
	if additions := p.Additions(); additions != "" && !applied {
		fmt.Fprintf(&out, "\nTo be added to %s:\n\n%s", p.Config, additions)
	}
	if len(p.Mended) > 0 {
		verb := "is to be added"
		if applied {
			verb = "was added"
		}
		fmt.Fprintf(&out, "\nrepeat_window: 0s, which lets a second reload or click run, %s for: %s\n",
			verb, clean(strings.Join(p.Mended, ", ")))
	}
	return out.String() + "\n" + p.advice(applied)
}

func (c *Change) heading() string {
	if c.Backup == "" {
		return c.File
	}
	return c.File + " (backed up as " + c.Backup + ")"
}

func (c *Change) describe() string {
	switch c.Outcome {
	case outcomeDirect:
		return "stays direct: " + c.Reason
	case outcomeUnchanged:
		return "already goes through toolgate"
	}
	return "-> " + strings.Join(c.Command, " ")
}

func (p *Plan) advice(applied bool) string {
	switch {
	case !slices.ContainsFunc(p.Changes, (*Change).edits) && len(p.Mended) == 0:
		return "Nothing to change."
	case !applied:
		return "Nothing was changed or started. Run again with --apply, " +
			"which starts each new server once to learn its tools."
	}
	return fmt.Sprintf("Review each tool's effect in %s, and restart the editor. To go back: toolgate import --undo",
		p.Config)
}
