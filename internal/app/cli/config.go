package cli

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"

	"github.com/toolgate/toolgate/internal/files"
)

const configName = "toolgate.yaml"

func configFlag(flags *pflag.FlagSet, path *string) {
	flags.StringVar(path, "config", "", "the configuration `file` (default: toolgate.yaml here, else the user's own)")
}

// findConfig returns the file that was named, else the one in the working folder, else the user's, else nothing.
func findConfig(named string) string {
	return cmp.Or(named, folderConfig(), ifExists(userConfig()))
}

// backgroundConfig is findConfig for a gateway in the background, which skips the working folder.
func backgroundConfig(named string) string { return cmp.Or(named, ifExists(userConfig())) }

func folderConfig() string { return cmp.Or(ifExists(configName), ifExists("toolgate.yml")) }

// userConfig is the file for a server that an editor starts. The folder that it starts in may be
// a stranger's, and a configuration can run programs.
func userConfig() string {
	base := os.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(base) {
		home, err := os.UserHomeDir()
		if err != nil {
			return ""
		}
		base = filepath.Join(home, ".config")
	}
	return filepath.Join(base, "toolgate", configName)
}

func ifExists(path string) string { return onlyIf(files.Exists(path), path) }
