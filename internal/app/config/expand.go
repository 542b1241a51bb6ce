package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/tools"
)

const filePrefix = "file:"

var (
	reference    = regexp.MustCompile(`\$\$\{|\$\{[^}]*\}?`)
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

	// placeholderLike covers what any executor takes for a {placeholder}.
	placeholderLike = regexp.MustCompile(`\{[^{}\s"',]+\}`)
	urlBraces       = strings.NewReplacer("{", "%7B", "}", "%7D")
)

// expansion is one ${reference}, and where its value starts in the expanded text.
type expansion struct {
	reference, value string
	start            int
}

// expand replaces the references in one value, once: what they bring in is never read as YAML,
// as another reference or as a placeholder.
func (d *decoder) expand(written string, path []string) (string, error) {
	var text string
	var expansions []expansion
	done := 0
	for _, at := range reference.FindAllStringIndex(written, -1) {
		text, done = text+written[done:at[0]], at[1]
		if written[at[0]:at[1]] == "$${" {
			text += "${"
			continue
		}
		e, err := d.resolve(written[at[0]:at[1]], path)
		if err != nil {
			return "", err
		}
		e.start = len(text)
		text, expansions = text+e.value, append(expansions, e)
	}
	text += written[done:]
	if err := refusePlaceholders(text, expansions, path); err != nil {
		return "", err
	}
	d.noteSecrets(written, text, expansions, path)
	return text, nil
}

func (d *decoder) resolve(written string, path []string) (e expansion, err error) {
	name, closed := strings.CutSuffix(written[len("${"):], "}")
	switch {
	case !closed || !variableName.MatchString(name) && !strings.HasPrefix(name, filePrefix):
		return e, errors.New("${ must start ${NAME} or ${file:PATH}; for the text itself, write $${")
	case len(path) == 2 && path[0] == "secrets":
		return e, fmt.Errorf("list the name alone: %s", name)
	}
	e.reference = name
	if e.value, err = d.lookup(name, path); err != nil {
		return e, unresolved{err}
	}
	if strings.TrimSpace(e.value) == "" && (holdsCredential(path) || tools.IsCredential(name)) {
		return e, unresolved{fmt.Errorf("${%s} is empty", name)}
	}
	if isURL(path) {
		e.value = urlBraces.Replace(e.value)
	}
	return e, nil
}

// refusePlaceholders keeps a variable from handing a model a slot in a command line or a header.
func refusePlaceholders(text string, expansions []expansion, path []string) error {
	if len(expansions) == 0 || parentOf(path) != "argv" && (parentOf(path) != "headers" || path[0] == "mcp_servers") {
		return nil
	}
	for _, slot := range placeholderLike.FindAllStringIndex(text, -1) {
		for _, e := range expansions {
			within := func(at int) bool { return e.start <= at && at < e.start+len(e.value) }
			if within(slot[0]) || within(slot[1]-1) {
				return fmt.Errorf("the value of ${%s} has braces, which would be read as a {placeholder}: pass it through env or auth", e.reference)
			}
		}
	}
	return nil
}

func parentOf(path []string) string {
	if len(path) < 2 {
		return ""
	}
	return path[len(path)-2]
}

// inFreeMap reports whether the operator chose the setting's name.
func inFreeMap(path []string) bool {
	return isPrivate(path) && slices.Contains([]string{"headers", "metadata", "env", "params"}, parentOf(path))
}

func isURL(path []string) bool {
	names := []string{"url", "base_url", "token_url", "spec"}
	return isPrivate(path) && !inFreeMap(path) && slices.Contains(names, path[len(path)-1])
}

// isPrivate reports whether a setting says how to reach or prove oneself to someone, and so is never shown to a model.
func isPrivate(path []string) bool {
	if len(path) > 0 && path[0] == "http" { // of a registered tool
		return true
	}
	if len(path) < 3 {
		return slices.Equal(path, []string{"oidc", "client_secret"})
	}
	switch section, setting := path[0], path[2]; section {
	case "tokens":
		return setting == "token"
	case "tools":
		return setting == "http" || setting == "command"
	case "mcp_servers", "openapi", "grpc_servers":
		return setting != "tools" && setting != "defaults"
	}
	return false
}
