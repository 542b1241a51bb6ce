package mcptool

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/mcpwire"
	"github.com/toolgate/toolgate/tools"
)

// placeholder is an editor's variable in a from_editor template.
var placeholder = regexp.MustCompile(`\{env:(\w+)\}`)

// checkFromEditor requires each from_editor template to name a setting that the server can have.
func checkFromEditor(config tools.MCPServer) error {
	if len(config.FromEditor) > 0 && config.Shared {
		return errors.New("from_editor needs a session for each editor, so it can't go with shared")
	}
	for _, setting := range slices.Sorted(maps.Keys(config.FromEditor)) {
		if !set(cloned(config), setting, "") {
			return fmt.Errorf("from_editor has %q, which is not one of the server's env.NAME, headers.NAME or args.N",
				setting)
		}
	}
	return nil
}

func cloned(config tools.MCPServer) *tools.MCPServer {
	env, headers := map[string]string{}, map[string]string{}
	maps.Copy(env, config.Env)
	maps.Copy(headers, config.Headers)
	config.Args, config.Env, config.Headers = slices.Clone(config.Args), env, headers
	return &config
}

// set replaces a setting such as env.DB or args.1, and reports whether the server can have it.
func set(config *tools.MCPServer, setting, value string) bool {
	section, name, _ := strings.Cut(setting, ".")
	if n, err := strconv.Atoi(name); section == "args" && err == nil && n >= 1 && n <= len(config.Args) {
		config.Args[n-1] = value
		return true
	}
	switch {
	case section == "env" && name != "" && config.Command != "":
		config.Env[name] = value
	case section == "headers" && name != "" && config.URL != "":
		config.Headers[name] = value
	default:
		return false
	}
	return true
}

// settings returns the server's settings for this session, with the variables of its editor filled in.
func (n *session) settings() (*tools.MCPServer, error) {
	config := cloned(n.server.Config)
	if err := n.fillFromCaller(config); err != nil {
		return nil, err
	}
	if n.caller.Folder == "" { // Only a bridge on this machine has a say.
		return config, nil
	}
	var variables map[string]string
	for _, client := range n.clients() {
		if client.Variables != nil {
			variables = client.Variables
		}
	}
	if variables == nil && len(config.FromEditor) > 0 {
		// The saved values may be another project's, such as its database.
		failure := errors.Fail(errors.Unreachable, errors.Unsent, "the editor whose variables it needs has closed")
		failure.Verdict = errors.Stop
		return nil, failure
	}
	for setting, template := range config.FromEditor {
		if value, complete := n.fill(template, variables); complete {
			set(config, setting, value)
		}
	}
	project := variables[mcpwire.ProjectVariable]
	_, own := config.Env[mcpwire.ProjectVariable]
	if !own && project != "" && (config.Dir == "" || config.Dir == project) {
		config.Env[mcpwire.ProjectVariable] = project
	}
	return config, nil
}

// fill replaces a template's placeholders, and reports whether it had a value for each.
func (n *session) fill(template string, variables map[string]string) (text string, complete bool) {
	complete = true
	text = placeholder.ReplaceAllStringFunc(template, func(written string) string {
		name := placeholder.FindStringSubmatch(written)[1]
		value, given := variables[name]
		complete = complete && given
		if n.server.SecretsIn != nil {
			secret, doubted := n.server.SecretsIn(name, value)
			n.server.Secrets.AddTemporary(secret...)
			n.doubt(doubted)
		}
		return value
	})
	return text, complete
}
