package cli

import (
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/config"
	"github.com/toolgate/toolgate/internal/editors"
	"github.com/toolgate/toolgate/tools"
)

// newServer is an entry for mcp_servers. It holds no ${NAME}, since the gateway's environment is that of whichever editor started it.
type newServer struct {
	editors.Launch
	name  string
	lines []string
	// secrets are the contents of the files that the lines refer to, by their paths in the private folder.
	secrets map[string]string
}

func describeServer(name string, launch editors.Launch) *newServer {
	s := &newServer{Launch: launch, name: name, lines: []string{yamlKey(name) + ":"}, secrets: map[string]string{}}
	if s.Server.URL != "" {
		s.add("url: %s", s.value("url", "", s.Server.URL))
		s.addMap("headers", s.Server.Headers)
		return s
	}
	s.add("command: %s", s.value("command", "", s.Server.Command))
	if args := s.args(); len(args) > 0 {
		s.add("args: [%s]", strings.Join(args, ", "))
	}
	if s.Server.Dir != "" {
		s.add("dir: %s", yamlText(s.Server.Dir))
	}
	// An editor that was started from a desktop has a PATH without nvm's node or Homebrew's uvx.
	s.Server.Env = map[string]string{"PATH": lastingPath()}
	maps.Copy(s.Server.Env, launch.Server.Env)
	s.addMap("env", s.Server.Env)
	return s
}

func lastingPath() string {
	var folders []string
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		if filepath.IsAbs(folder) && ifExists(folder) != "" && !slices.Contains(folders, folder) {
			folders = append(folders, folder)
		}
	}
	return strings.Join(folders, ":")
}

func (s *newServer) add(format string, args ...any) {
	s.lines = append(s.lines, "  "+fmt.Sprintf(format, args...))
}

func (s *newServer) addMap(section string, values map[string]string) {
	if len(values) > 0 {
		s.add("%s:", section)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		value := yamlText(values[name])
		if name != "PATH" {
			value = s.value(name, name, values[name])
		}
		s.add("  %s: %s", yamlKey(name), value)
	}
}

// assignment is an argument such as --token=X, TOKEN=X or "Authorization: X".
var assignment = regexp.MustCompile(`(?s)^([\w.-]{1,40})(?:=|: *)([^=].*)$`)

func (s *newServer) args() []string {
	args := make([]string, len(s.Server.Args))
	for i, arg := range s.Server.Args {
		file, flag := fmt.Sprint("arg", i+1), ""
		if i > 0 && strings.HasPrefix(s.Server.Args[i-1], "-") && !strings.Contains(s.Server.Args[i-1], "=") && !strings.HasPrefix(arg, "--") {
			flag = s.Server.Args[i-1]
		}
		// The secret alone goes to the file, so that it is what the gateway takes out of results.
		if parts := assignment.FindStringSubmatch(arg); parts != nil && (tools.IsCredential(parts[1]) || strings.HasPrefix(arg, "--")) && s.isSecret(parts[1], parts[2]) {
			args[i] = strconv.Quote(strings.TrimSuffix(arg, parts[2]) + s.keep(file, parts[2]))
		} else {
			args[i] = s.value(file, flag, arg)
		}
	}
	return args
}

// value writes a text, or a reference to the file that will hold it.
func (s *newServer) value(file, name, text string) string {
	if s.isSecret(name, text) {
		return strconv.Quote(s.keep(file, text))
	}
	return yamlText(text)
}

func (s *newServer) isSecret(name, text string) bool {
	for variable, value := range s.Variables {
		if value != "" && strings.Contains(text, value) && !config.IsPlainVariable(variable, value) {
			return true
		}
	}
	return config.IsSecret(name, text)
}

func (s *newServer) keep(name, secret string) (reference string) {
	file := path.Join("servers", s.name, notInName.ReplaceAllString(name, "_"))
	for taken := slices.Collect(maps.Keys(s.secrets)); slices.ContainsFunc(taken, func(t string) bool { return strings.EqualFold(t, file) }); {
		file += "_"
	}
	s.secrets[file] = secret
	return "${file:" + path.Join(privateName, file) + "}"
}

// addEffects writes what each tool hints at. The server's word is taken once, where it can be reviewed, and not from then on.
func (s *newServer) addEffects(offers []tools.Offer) {
	if len(offers) > 0 {
		s.add("tools:  # as the server hints; check them, since all but a %s is retried", errors.Write)
	}
	for _, offer := range offers {
		s.add("  %s: {effect: %s}", yamlKey(offer.Name), offer.Definition.Effect)
	}
}

// yamlKey is yamlText for a key, in which nothing is expanded.
func yamlKey(name string) string {
	if strings.Contains(name, "${") {
		return strconv.Quote(name)
	}
	return yamlText(name)
}
