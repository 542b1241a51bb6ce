package cli

import (
	"cmp"
	"fmt"

	"github.com/toolgate/toolgate/internal/app/editors"
	"github.com/toolgate/toolgate/internal/datadir"
)

// runningGateway returns the gateway on the data folder, or datadir.ErrNoServer.
func (a *app) runningGateway() (datadir.Server, error) {
	dir, err := datadir.Find(a.data)
	if err != nil {
		return datadir.Server{}, err
	}
	return dir.Server()
}

// runsOn reports whether a gateway uses that file. One with no file uses the user's, as soon as that exists.
func runsOn(running datadir.Server, path string) bool {
	its := cmp.Or(running.Config, userConfig())
	return its == path || editors.SameFile(its, path)
}

// configOf names a gateway's file in a message.
func configOf(running datadir.Server) string {
	return cmp.Or(backgroundConfig(running.Config), "no configuration file")
}

// requireConfig keeps a client from being served under another file's rules than those it asked for, if it did ask.
func requireConfig(running datadir.Server, path string) error {
	if path == "" || runsOn(running, path) {
		return nil
	}
	return fmt.Errorf(`the running gateway uses %s, and was not started with %s; run "toolgate stop", `+
		`or give this one a data folder of its own with --data or TOOLGATE_DATA`, configOf(running), path)
}

// noteUnusedConfig warns that the rules in the working folder's file do not apply.
func (a *app) noteUnusedConfig(running datadir.Server) {
	if path := folderConfig(); path != "" && !runsOn(running, path) {
		a.note("toolgate: the %s in this folder is used only if --config or TOOLGATE_CONFIG names it; the gateway uses %s",
			path, configOf(running))
	}
}
