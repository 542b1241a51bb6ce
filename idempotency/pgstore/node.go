package pgstore

import (
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/toolgate/toolgate/errors"
)

const nodeFile = "postgres-node"

var nodeName = regexp.MustCompile(`^[\w.-]{1,64}$`)

// claimNode returns the name kept in dataDir, making one the first time. The file stays locked until it is closed.
func claimNode(dataDir string) (name string, file *os.File, err error) {
	if err := os.MkdirAll(dataDir, 0o700); err != nil {
		return "", nil, err
	}
	file, err = os.OpenFile(filepath.Join(dataDir, nodeFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return "", nil, err
	}
	if name, err = readNode(file); err != nil {
		return "", nil, errors.Join(fmt.Errorf("%s: %w", file.Name(), err), file.Close())
	}
	return name, file, nil
}

func readNode(file *os.File) (string, error) {
	switch err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); {
	case errors.Is(err, syscall.EWOULDBLOCK):
		return "", errors.New("another gateway is using this data folder: give each its own --data")
	case err != nil:
		return "", err
	}
	text, err := io.ReadAll(io.LimitReader(file, 1024))
	name := strings.TrimSpace(string(text))
	switch {
	case err != nil || nodeName.MatchString(name):
		return name, err
	case name != "":
		return "", errors.New("it does not hold a node's name: remove it to start as a new node")
	}
	name = "n_" + strings.ToLower(rand.Text()[:12])
	if _, err := file.WriteString(name + "\n"); err != nil {
		return "", err
	}
	return name, file.Sync()
}
