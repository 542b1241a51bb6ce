package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/internal/app/server"
	"github.com/toolgate/toolgate/internal/datadir"
)

const (
	backgroundLog = "gateway.log"
	// maxBackgroundLog is the size past which the log is set aside at the next start.
	maxBackgroundLog = 10 << 20
	startTimeout     = time.Minute
)

// startGateway returns once a gateway runs on the data folder. Of several who ask at once, one starts it.
func (a *app) startGateway(ctx context.Context, config string) error {
	dir, err := datadir.Find(a.data)
	if err == nil {
		err = os.MkdirAll(string(dir), 0o700)
	}
	if err != nil {
		return err
	}
	turn, err := os.OpenFile(dir.File("start.lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	defer turn.Close()
	// The lock is held to the end even if the caller gives up, or the next caller would start a second gateway.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), startTimeout)
	defer cancel()
	locked := func() bool { return syscall.Flock(int(turn.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil }
	if err := pollUntil(ctx, locked); err != nil {
		return fmt.Errorf("another toolgate is still starting the gateway: %w", err)
	}
	for {
		if _, err := dir.Server(); !errors.Is(err, datadir.ErrNoServer) {
			return err
		}
		err := launch(ctx, dir, backgroundConfig(config))
		if err == nil || ctx.Err() != nil || !strings.Contains(err.Error(), datadir.ErrInUse.Error()) {
			return err
		}
		// A gateway that was started by hand is starting or stopping, so look again.
	}
}

// launch starts a gateway that no editor can end: it has its own session, and is not this process's child.
func launch(ctx context.Context, dir datadir.Dir, config string) error {
	args, err := serveArguments(dir, config)
	if err != nil {
		return err
	}
	log, err := openBackgroundLog(dir)
	if err != nil {
		return err
	}
	defer log.Close()
	logStart, _ := log.Seek(0, io.SeekEnd)
	stdout, held, err := os.Pipe()
	if err != nil {
		return err
	}
	defer stdout.Close()
	shell := exec.Command("/bin/sh", append([]string{"-c", `"$@" &`, "sh"}, args...)...)
	shell.Dir, shell.Stdout, shell.Stderr, shell.SysProcAttr = string(dir), held, log, &syscall.SysProcAttr{Setsid: true}
	if err := cmp.Or(shell.Run(), held.Close()); err != nil {
		return fmt.Errorf("starting the gateway: %w", err)
	}
	ctx, exited := context.WithCancel(ctx)
	go func() {
		_, _ = io.Copy(io.Discard, stdout)
		exited()
	}()
	if pollUntil(ctx, func() bool { _, err := dir.Server(); return err == nil }) == nil {
		return nil
	}
	said, _ := io.ReadAll(io.NewSectionReader(log, logStart, 64<<10))
	return fmt.Errorf("the gateway did not start (see %s): %s", log.Name(), redact.ErrorLines(string(said), 600))
}

func serveArguments(dir datadir.Dir, config string) ([]string, error) {
	self, err := os.Executable()
	args := []string{self, "serve", "--omit-unset", "--watch", "--data", string(dir)}
	if config != "" && err == nil {
		config, err = filepath.Abs(config)
		args = append(args, "--config", config)
	}
	// Bridges find the gateway through the data folder, so any port will do if the usual one is taken.
	for flag, address := range map[string]string{"http": server.DefaultHTTP, "grpc": server.DefaultGRPC} {
		if os.Getenv("TOOLGATE_"+strings.ToUpper(flag)) != "" {
			continue
		}
		if free, err := net.Listen("tcp", address); err != nil {
			args = append(args, "--"+flag, "127.0.0.1:0")
		} else {
			free.Close()
		}
	}
	return args, err
}

func openBackgroundLog(dir datadir.Dir) (*os.File, error) {
	path := dir.File(backgroundLog)
	if info, err := os.Stat(path); err == nil && info.Size() > maxBackgroundLog {
		if err := os.Rename(path, path+".old"); err != nil {
			return nil, err
		}
	}
	return os.OpenFile(path, os.O_CREATE|os.O_APPEND|os.O_RDWR, 0o600)
}

// pollUntil polls, since another process's state gives no signal.
func pollUntil(ctx context.Context, holds func() bool) error {
	for !holds() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(10 * time.Millisecond):
		}
	}
	return nil
}
