package editors

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/joho/godotenv"
	"github.com/tailscale/hujson"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/files"
	"github.com/toolgate/toolgate/tools"
)

// Launch is how the editor reaches a server, with every variable filled in.
type Launch struct {
	Server tools.MCPServer
	// Variables are those that were read from this process's environment or from an envFile.
	Variables map[string]string
	// Defaulted names those that were not set, and had a default.
	Defaulted []string
	// Passed are the variables that Server.FromEditor needs, as for Bridge.Variables.
	Passed map[string]string
}

// Launch resolves the entry. An error says why no one but the editor can reach the server, and holds no secret.
func (e *Entry) Launch() (Launch, error) {
	if err := e.obstacle(); err != nil {
		return Launch{}, err
	}
	r := &resolver{Entry: e, Launch: Launch{Variables: map[string]string{}, Passed: map[string]string{}}}
	if e.url() == "" {
		r.local()
	} else {
		r.remote()
	}
	return r.Launch, r.err
}

// transports are what editors call stdio, streamable HTTP and the old HTTP+SSE.
var transports = []string{
	"", "stdio", "local", "http", "streamable-http", "streamablehttp", "streamable_http", "remote", "sse",
}

func (e *Entry) obstacle() error {
	program, _ := e.Command()
	args := member(e.program(), "args")
	kind := strings.ToLower(cmp.Or(e.text("type"), e.text("transport"), e.text("transportType")))
	needsEditor := e.needsEditor()
	switch {
	case e.disabled || e.text("disabled") == "true" || e.text("enabled") == "false":
		return errors.New("it is disabled")
	case e.Text() == "":
		return errScattered
	case !slices.Contains(transports, kind):
		return fmt.Errorf("its transport is %.20q, not stdio or HTTP", kind)
	case needsEditor != nil:
		return needsEditor
	case (program == "") == (e.url() == ""):
		return errors.New("it needs either a command or a url")
	case args != nil && args.Value.Kind() != '[' && args.Value.Kind() != 'n':
		return errors.New("its args are not a list")
	case !utf8.ValidString(e.Text()):
		return errors.New("it is not UTF-8 text: save the file as UTF-8")
	}
	return nil
}

// needsEditor says what the entry asks of its editor that the gateway can't do for it, if anything.
func (e *Entry) needsEditor() error {
	has := func(name string) bool { return member(e.value, name) != nil && e.text(name) != "false" }
	oauth := member(e.value, "oauth")
	switch {
	case has("auth") || has("authProviderType") || member(oauth, "clientId") != nil || member(oauth, "client_id") != nil:
		return errors.New("its OAuth login is registered for the editor alone")
	case has("remote") || has("experimental_environment") || has("environment_id"):
		return errors.New("the editor may run it on another machine")
	case has("headersHelper") || has("http_headers_helper"):
		return errors.New("the editor runs a program to make its headers")
	case has("sandboxEnabled"):
		return errors.New("the editor runs it in a sandbox, which it would leave")
	case has("dev"):
		return errors.New("the editor runs it in development mode")
	}
	return nil
}

// resolver fills in one entry, and keeps the first fault.
type resolver struct {
	*Entry
	Launch Launch
	err    error
}

func (r *resolver) fail(format string, args ...any) {
	r.err = cmp.Or(r.err, fmt.Errorf(format, args...))
}

func (r *resolver) remote() {
	s := &r.Launch.Server
	s.URL = r.expand(r.url())
	s.Headers = r.expandAll("headers", cmp.Or(member(r.value, "headers"), member(r.value, "http_headers")))
	for header, value := range members(member(r.value, "env_http_headers")) {
		name, _ := scalar(value)
		if value, set := r.inherit("headers."+header, "", name); set {
			s.Headers[header] = value
		}
	}
	if name := r.text("bearer_token_env_var"); name != "" {
		var set bool
		s.Headers["Authorization"], set = r.inherit("headers.Authorization", "Bearer ", name)
		if !set {
			r.fail("%s is not set here; export it and import again", name)
		}
	}
	if len(s.Headers) == 0 {
		s.Headers = nil
	}
	oauth := member(r.value, "oauth")
	scope, _ := scalar(cmp.Or(member(oauth, "scope"), member(oauth, "scopes")))
	scopes := slices.Concat(texts(member(r.value, "scopes")), texts(member(oauth, "scopes")), strings.Fields(scope))
	if len(scopes) > 0 {
		s.Login = &tools.Login{Scopes: scopes}
	}
}

func (e *Entry) envMember() *hujson.Value {
	return cmp.Or(member(e.program(), "env"), member(e.value, "environment"))
}

func (r *resolver) local() {
	s := &r.Launch.Server
	command, args := r.Command()
	words := strings.Fields(command)
	if r.Editor == Cursor && len(words) > 1 && !strings.Contains(words[0], "/") && !strings.ContainsAny(command, `"'`) {
		command, args = words[0], append(words[1:], args...) // Cursor takes a whole command line.
	}
	s.Command, s.Dir, s.Env = withHome(r.expand(command)), r.Project, r.envFile()
	maps.Copy(s.Env, r.expandAll("env", r.envMember()))
	for i, arg := range args {
		arg = r.expandSetting(fmt.Sprint("args.", i+1), arg)
		if r.Editor == VSCode {
			arg = withHome(arg)
		}
		s.Args = append(s.Args, arg)
	}
	r.inheritVariables(args)
	// A cwd stays in the editor's entry, so one that follows the open project goes on doing so.
	if cwd := r.text("cwd"); cwd != "" && (r.Project != "" || !strings.Contains(cwd, "${workspace") && cwd != ".") {
		s.Dir = r.path(cwd)
	}
	if s.Dir == "" && strings.Contains(s.Command, "/") && !filepath.IsAbs(s.Command) {
		r.fail("its command is relative to whichever project is open")
	}
}

// inheritVariables passes on the variables that the entry takes from the editor's own environment.
func (r *resolver) inheritVariables(args []string) {
	s := &r.Launch.Server
	inherited := texts(member(r.value, "env_vars"))
	for i, arg := range args {
		// As in "docker run -e NAME".
		if _, set := os.LookupEnv(arg); set && i > 0 && (args[i-1] == "-e" || args[i-1] == "--env") {
			inherited = append(inherited, arg)
		}
	}
	for _, name := range inherited {
		if _, given := s.Env[name]; given {
			continue
		}
		if value, set := r.inherit("env."+name, "", name); set {
			s.Env[name] = value
		}
	}
}

func (r *resolver) path(written string) string {
	path := withHome(r.expand(written))
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	if r.Project == "" {
		r.fail("its path %q is relative to whichever project is open", written)
	}
	return filepath.Join(r.Project, path)
}

func withHome(path string) string {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return home + path[1:]
	}
	return path
}

func (r *resolver) envFile() map[string]string {
	env := map[string]string{}
	written := r.text("envFile")
	if written == "" {
		return env
	}
	data, err := files.Read(r.path(written), MaxSize)
	if err == nil {
		data, err = encodingOf(data).NewDecoder().Bytes(data)
	}
	if err != nil {
		r.fail("its envFile can't be read: %v", err)
		return env
	}
	// Editors expand nothing in these files, so the parser must see no dollar sign.
	const dollar = "\ue000"
	parsed, err := godotenv.Unmarshal(strings.ReplaceAll(string(data), "$", dollar))
	if err != nil {
		r.fail("its envFile %s has a line that is not NAME=value", written)
	}
	for name, value := range parsed {
		value = strings.ReplaceAll(value, dollar, "$")
		env[name], r.Launch.Variables[name] = value, value
	}
	return env
}

func (r *resolver) expandAll(section string, object *hujson.Value) map[string]string {
	values := map[string]string{}
	for name, value := range members(object) {
		if text, ok := scalar(value); ok {
			values[name] = r.expandSetting(section+"."+name, text)
		}
	}
	return values
}
