package process

import (
	"os"
	"os/exec"
	"path/filepath"
)

// Check returns the fault that Start would find in the program or its folder, and runs nothing.
func (p Program) Check() error {
	path, err := p.path()
	if err != nil {
		return err
	}
	dir, err := filepath.Abs(p.Dir)
	if err == nil {
		_, err = os.Stat(dir)
	}
	if err != nil {
		return err
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	_, err = exec.LookPath(path)
	return err
}
