package importer

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/toolgate/toolgate/internal/app/config"
	"github.com/toolgate/toolgate/internal/app/configedit"
	"github.com/toolgate/toolgate/internal/files"
	"github.com/toolgate/toolgate/tools"
)

var (
	// bareFlag leaves out -ptulip, which carries its value.
	bareFlag = regexp.MustCompile(`^(-[A-Za-z]{0,2}|--|--[a-z][\w.-]*)$`)
	// assignment is an argument such as --token=X, TOKEN=X or "Authorization: X".
	assignment  = regexp.MustCompile(`(?s)^([\w.-]{1,40})(?:=|: *)([^=].*)$`)
	packageName = regexp.MustCompile(`^@?[a-z][\w.-]*(/[\w.-]+)*((@|:|==)[\w.-]+)?$`)
	runner      = regexp.MustCompile(`^(npx|bunx|pnpx|pnpm|yarn|uvx|uv|pipx|docker|podman|python[\d.]*)$`)

	subcommands = []string{"run", "dlx", "exec", "tool", "serve", "start", "stdio", "mcp"}
	// beforePackage are the words that a runner's package may follow. After any other flag, a word may be its value.
	beforePackage = []string{"", "run", "dlx", "-y", "--yes", "-m", "--from", "--rm", "-i"}
)

// args writes the server's arguments. Only flags, its package, existing paths and bare URLs are public.
func (s *newServer) args() []string {
	args, pkg := make([]string, len(s.Server.Args)), s.packageIndex()
	for i, arg := range s.Server.Args {
		file, flag := fmt.Sprint("arg", i+1), s.flagBefore(i)
		// The value alone goes to the file, so that it is what the gateway takes out of results.
		if parts := assignment.FindStringSubmatch(arg); parts != nil && i != pkg && isLabel(parts[1], flag) {
			args[i] = configedit.Text(arg)
			if !s.isPlace(parts[2]) || s.isSecret(parts[1], parts[2]) {
				args[i] = strconv.Quote(strings.TrimSuffix(arg, parts[2]) + s.hide(file, parts[1], parts[2]))
			}
			continue
		}
		_, isVariable := s.Server.Env[arg]
		isSubcommand := flag == "" && slices.Contains(subcommands, arg)
		public := i == pkg || isVariable || isSubcommand || bareFlag.MatchString(arg) || s.isPlace(arg)
		args[i] = s.value(file, flag, arg, public)
	}
	return args
}

// isLabel reports whether what stands before an argument's = or : names the rest, and is no part of a password.
func isLabel(name, flag string) bool {
	if strings.HasPrefix(name, "-") {
		return bareFlag.MatchString(name)
	}
	return tools.IsCredential(name) || flag == "-e" || flag == "--env"
}

// flagBefore returns the flag whose value an argument may be.
func (s *newServer) flagBefore(i int) string {
	args := s.Server.Args
	if i == 0 || strings.HasPrefix(args[i], "--") {
		return ""
	}
	if before := args[i-1]; strings.HasPrefix(before, "-") && !strings.Contains(before, "=") {
		return before
	}
	return ""
}

// packageIndex finds the package or image that a program such as npx or docker runs, or returns -1.
func (s *newServer) packageIndex() int {
	if !runner.MatchString(filepath.Base(s.Server.Command)) {
		return -1
	}
	previous := ""
	for i, arg := range s.Server.Args {
		flag := s.flagBefore(i)
		mayBePackage := slices.Contains(beforePackage, previous) || flag == "" && strings.Contains(arg, "/")
		switch {
		case strings.HasPrefix(arg, "-") || slices.Contains(subcommands, arg):
		case packageName.MatchString(arg) && mayBePackage:
			return i
		case flag == "" || slices.Contains(beforePackage, flag) || strings.HasSuffix(arg, ".py"):
			return -1 // What follows belongs to the server.
		}
		previous = arg
	}
	return -1
}

func (s *newServer) isPlace(text string) bool { return s.isPath(text) || config.IsBareURL(text) }

func (s *newServer) isPath(text string) bool {
	if filepath.IsAbs(text) {
		return files.Exists(text)
	}
	return text == "." || s.Server.Dir != "" && files.Exists(filepath.Join(s.Server.Dir, text))
}
