package importer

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
	"github.com/toolgate/toolgate/internal/app/config"
	"github.com/toolgate/toolgate/internal/app/configedit"
	"github.com/toolgate/toolgate/internal/app/doctor"
	"github.com/toolgate/toolgate/internal/app/editors"
	"github.com/toolgate/toolgate/internal/files"
	"github.com/toolgate/toolgate/tools"
)

// newServer is an entry for mcp_servers. It holds no ${NAME}, since the gateway's environment is that of whichever
// editor started it.
type newServer struct {
	editors.Launch
	name  string
	lines []string
	// private is the text of each file that the lines refer to, by its path in the private folder.
	private map[string]string
	hints   []doctor.IdentityHint
}

func describeServer(name string, launch editors.Launch) *newServer {
	s := &newServer{Launch: launch, name: name, lines: []string{configedit.Key(name) + ":"}, private: map[string]string{}}
	s.add("defaults: {%s: %s}", windowSetting, noWindow)
	if s.Server.URL != "" {
		s.add("url: %s", s.value("url", "", s.Server.URL, config.IsBareURL(s.Server.URL)))
		s.addMap("headers", s.Server.Headers)
		if s.Server.Login != nil {
			s.add("login: {scopes: %s}", configedit.List(s.Server.Login.Scopes))
		}
		s.addFromEditor()
		return s
	}
	command := s.Server.Command
	s.add("command: %s", s.value("command", "", command, !strings.Contains(command, " ") || s.isPath(command)))
	if args := s.args(); len(args) > 0 {
		s.add("args: [%s]", strings.Join(args, ", "))
	}
	if s.Server.Dir != "" {
		s.add("dir: %s", configedit.Text(s.Server.Dir))
	}
	// An editor that was started from a desktop has a PATH without nvm's node or Homebrew's uvx.
	s.Server.Env = map[string]string{"PATH": lastingPath()}
	maps.Copy(s.Server.Env, launch.Server.Env)
	s.addMap("env", s.Server.Env)
	s.addFromEditor()
	return s
}

// bareTemplate has no text of its own that could be a secret.
var bareTemplate = regexp.MustCompile(`^(Bearer |--?[a-z][\w-]*=)?\{env:\w+\}$`)

func (s *newServer) addFromEditor() {
	if len(s.Server.FromEditor) > 0 {
		s.add("from_editor:")
	}
	for _, setting := range slices.Sorted(maps.Keys(s.Server.FromEditor)) {
		template := s.Server.FromEditor[setting]
		if !bareTemplate.MatchString(template) {
			template = s.hide("from_editor."+setting, setting, template)
		}
		s.add("  %s: %q", configedit.Key(setting), template)
	}
}

func lastingPath() string {
	var folders []string
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		if filepath.IsAbs(folder) && files.Exists(folder) && !slices.Contains(folders, folder) {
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
		value := configedit.Text(values[name])
		if name != "PATH" {
			value = s.value(name, name, values[name], false)
		}
		s.add("  %s: %s", configedit.Key(name), value)
	}
}

// hide returns a reference to the private file that will hold a value. Nothing tells a password such as
// "tulip" from a setting, so every value goes there unless it is plainly public.
func (s *newServer) hide(file, name, value string) (reference string) {
	var suffix string
	switch {
	case s.isSecret(name, value):
	case config.IsOrdinary(name, value):
		suffix = config.PlainSuffix
	default:
		suffix = config.OwnSuffix
	}
	file = path.Join("servers", s.name, notInFileName.ReplaceAllString(file, "_"))
	for hasKeyInAnyCase(s.private, file+suffix) {
		file += "_"
	}
	// A file's last line ends are dropped when it is read, so they follow the reference.
	kept := strings.TrimRight(value, "\r\n")
	s.private[file+suffix] = kept
	return "${file:" + path.Join(privateName, file+suffix) + "}" + value[len(kept):]
}

var notInFileName = regexp.MustCompile(`[^\w-]+`)

// value writes a text that is public, and else a reference to it.
func (s *newServer) value(file, name, text string, public bool) string {
	if strings.TrimSpace(text) == "" || public && !s.isSecret(name, text) {
		return configedit.Text(text)
	}
	return strconv.Quote(s.hide(file, name, text))
}

func (s *newServer) isSecret(name, text string) bool {
	for variable, value := range s.Variables {
		if value != "" && strings.Contains(text, value) && !config.IsPlainVariable(variable, value) {
			return true
		}
	}
	return config.IsSecret(name, text)
}

// addEffects writes each tool's hinted effect into the file, where it can be reviewed. Later hints are not trusted.
func (s *newServer) addEffects(offers []tools.Offer) {
	if len(offers) > 0 {
		s.add("tools:  # as the server hints; check them, since all but a %s is retried", errors.Write)
	}
	for _, offer := range offers {
		comment := ""
		if hint := doctor.HintFor(offer.Name, offer.Definition); hint != nil {
			s.hints = append(s.hints, *hint)
			if hint.Suggested != nil {
				comment = "  # perhaps identity: " + configedit.List(hint.Suggested)
			}
		}
		s.add("  %s: {effect: %s}%s", configedit.Key(offer.Name), offer.Definition.Effect, comment)
	}
}
