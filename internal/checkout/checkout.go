// Package checkout tells tests where the repository is.
package checkout

import (
	"os"
	"path/filepath"
)

// started is the folder of the package under test, read before any test can leave it.
var started, _ = os.Getwd()

// Root is the repository's folder. It does not use the paths of source files, which -trimpath removes.
func Root() string {
	for dir := started; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "buf.yaml")); err == nil {
			return dir
		}
	}
	panic("tests must run inside the repository, not in " + started)
}
