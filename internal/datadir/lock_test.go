package datadir_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/toolgate/toolgate/internal/datadir"
	"github.com/toolgate/toolgate/internal/e2e"
)

func TestOnlyALiveServerIsFound(t *testing.T) {
	dir := datadir.Dir(filepath.Join(t.TempDir(), "new"))
	isAbsent := func(when string) {
		if server, err := dir.Server(); !errors.Is(err, datadir.ErrNoServer) {
			t.Fatalf("%s, got %v and the error %v", when, server, err)
		}
	}
	isAbsent("with no folder")
	lock := e2e.Must(dir.Lock())(t)
	isAbsent("while it starts")

	at := datadir.Server{URL: "http://127.0.0.1:1", GRPC: "127.0.0.1:2", PID: 3}
	e2e.Check(t, lock.Announce(at))
	if _, err := dir.Lock(); !errors.Is(err, datadir.ErrInUse) {
		t.Fatalf("a second lock gave the error %v", err)
	}
	if got := e2e.Must(dir.Server())(t); got != at {
		t.Fatalf("got %v", got)
	}

	left := e2e.Must(os.ReadFile(dir.File("server.json")))(t)
	e2e.Check(t, lock.Close())
	e2e.Check(t, os.WriteFile(dir.File("server.json"), left, 0o600))
	isAbsent("after a kill")
}
